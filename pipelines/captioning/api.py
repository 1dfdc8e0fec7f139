"""`caption`: a model's captions for raw videos, or for the videos of a cache."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import digest
from ...artifacts.own_code import Choice, blaming, parse_choice
from ...parsing.splits import SPLITS
from ...parsing.wording import counted, listed
from ..arguments import PathLike, as_list, choices
from ..config import ConfigSource, load_config
from ..console import progress, warn
from ..dataset.inputs import Inputs, VideoData, matching_inputs
from ..runs.folder import RunFolder
from ..runs.weights import WeightFinder
from ..sources.discovery import find_videos
from .opening import Supplied, check_n_best, is_pretrained, open_model
from .results import Captioned

if TYPE_CHECKING:
    from ...captioners.search import Candidate
    from .trained_model import TrainedModel

_LONGEST_NAME_BYTES = 200


def caption(
    run: PathLike,
    videos: PathLike | Iterable[PathLike] = (),
    *,
    cache: PathLike | None = None,
    split: str | None = None,
    beam: int | None = None,
    explain: PathLike | None = None,
    weights: Mapping[str, PathLike] | None = None,
    config: ConfigSource = None,
    device: str | None = None,
    model: Choice | None = None,
    features: Choice | Iterable[Choice] | None = None,
    allow_changed_code: bool = False,
    encoding: str | None = None,
    prompt: str | None = None,
    n_best: int | None = None,
) -> Captioned:
    """Caption raw `videos` (files or folders), or those of a `cache`, or of one `split` of it.

    Each argument is the flag of `vidcap-caption` of the same name. Raw videos are extracted as the run's
    cache was.
    run: a folder that `train` wrote, or "smolvlm2" for the pretrained model with no training.
    n_best: how many captions of each video the result's `scored` holds.
    weights: from a backbone's name to its file. explain: a folder for one HTML page a video.
    model, features: FILE.py:Class, for a run that was made with a class of the user's own.

    A video that cannot be read is listed in the result's `failures`; anything else raises `VidcapError`.
    """
    paths = as_list(videos)
    require(bool(paths) or cache is not None, "name the videos to caption, or a cache with --cache.")
    require(not paths or cache is None, "name either videos or --cache, not both.")
    require(split in (None, *SPLITS), f"split must be train, val or test, not {split!r}.")
    require(
        split is None or cache is not None, "--split chooses among a cache's videos, so it needs --cache."
    )
    check_n_best(n_best := 1 if n_best is None else n_best)
    model, sections = None if model is None else parse_choice(model), load_config(config)
    pages = None if explain is None else Path(explain)
    require(
        pages is None or not pages.is_file(), f"{pages} is a file. --explain names a folder for the pages."
    )
    found = find_videos(paths, encoding=encoding)
    warn(*found.notes)
    supplied = Supplied(WeightFinder(weights or {}, cache), model, choices(features), allow_changed_code)
    trained, result = (
        open_model(run, supplied, sections, beam=beam, prompt=prompt, device=device),
        Captioned(),
    )

    def keep(video_id: str, best_first: "list[Candidate]", video: Callable[[], VideoData]) -> None:
        result.scored[video_id] = trained.spell(best_first)
        result.captions[video_id] = result.scored[video_id].text
        if pages is not None:
            _explain(trained, video(), best_first[0].tokens, pages, result)

    with blaming(model):
        if cache is not None:
            inputs = matching_inputs(cache, trained.about.inputs)
            ids = _chosen_ids(inputs, split, RunFolder(run))
            with progress("Captioning", len(ids), "videos") as advance:
                for video_id, best_first in trained.search(inputs, ids, n_best):
                    keep(video_id, best_first, partial(inputs.video, video_id))
                    advance(1)
        else:
            from .raw import Failed, extract_inputs

            with closing(
                extract_inputs(found.videos, trained.about.inputs, supplied, sections, device)
            ) as made:
                for video in made:
                    if isinstance(video, Failed):
                        result.failures[video.id] = video.cause
                    else:
                        keep(video.id, trained.search_one(video, n_best), lambda video=video: video)
    # A trained model's limit is its longest training caption, which a whole caption may reach.
    if is_pretrained(run) and (cut := [id_ for id_, each in result.scored.items() if each.unfinished]):
        warn(f"warning: max_words in [search] cut {counted(len(cut), 'caption')} short: {listed(cut)}")
    # Workers finish in any order.
    return Captioned(**{name: dict(sorted(by_id.items())) for name, by_id in vars(result).items()})


def _chosen_ids(inputs: Inputs, split: str | None, folder: RunFolder) -> list[str]:
    if split is None:
        return sorted(inputs.ids)
    # The run's own record comes first: a video that it trained on is never passed off as a test video.
    recorded = folder.read_split() if folder.finished else {}
    splits = inputs.splits()[0] | {each: name for name, ids in recorded.items() for each in ids}
    if not (ids := sorted(each for each in inputs.ids if splits.get(each) == split)):
        raise InputError(f"none of the cache's videos is in the {split} split.")
    return ids


def _explain(
    model: "TrainedModel", video: VideoData, tokens: Sequence[int], folder: Path, result: Captioned
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / page_name(video.id, {each.name.casefold() for each in result.pages.values()})
    try:
        model.write_page(path, video, tokens)
        result.pages[video.id] = path
    except VideoError as error:
        result.failures[video.id] = f"no page: {error}"


def page_name(video_id: str, taken: set[str]) -> str:
    """`<id>.html` where that is a plain file name; otherwise what is plain of it, and a hash."""
    plain = re.sub(r"[^\w.+=, ()-]|^\.", "_", video_id).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    if plain != video_id or f"{plain}.html".casefold() in taken:
        plain += "-" + digest(video_id.encode(errors="surrogatepass"))[:8]
    return f"{plain}.html"
