"""`caption`: a run's captions for raw videos, or for the videos of a cache."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import digest
from ...artifacts.own_code import Choice, blaming, name_of, parse_choice
from ...captioners.settings import SearchSettings, TrainSettings
from ...extractors.devices import worker_devices
from ...parsing.splits import SPLITS
from ..arguments import PathLike, as_list, choices
from ..config import ConfigSource, load_config
from ..console import progress, warn
from ..dataset.inputs import Inputs, VideoData, matching_inputs
from ..runs.folder import RunFolder
from ..sources.discovery import find_videos

if TYPE_CHECKING:
    from .trained_model import TrainedModel

_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Captioned:
    """All by video id."""

    captions: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, for videos with no caption or no page
    pages: dict[str, Path] = field(default_factory=dict)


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
) -> Captioned:
    """Caption raw `videos` (files or folders), or those of a `cache`, or of one `split` of it.

    Each argument is the flag of `vidcap-caption` of the same name. Raw videos are extracted as the run's
    cache was.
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
    (chosen_device,) = worker_devices(TrainSettings(device=device or "auto").device, 1)
    if_changed = None if allow_changed_code else "Use the file as it was, or add --allow-changed-code."
    model, sections = None if model is None else parse_choice(model), load_config(config)
    folder = RunFolder(run, model, if_changed)
    about, tensors = folder.read()
    require(model in (None, about.model), f"the run is of {about.model}, so --model cannot be {model}.")
    if not folder.finished:
        warn(f"{run} is unfinished, so its best epoch so far is used.")
    search = sections.section("search", SearchSettings, defaults=asdict(about.search), beam=beam)
    about = replace(about, search=search)
    pages = None if explain is None else Path(explain)
    require(
        pages is None or not pages.is_file(), f"{pages} is a file. --explain names a folder for the pages."
    )
    backbones, used = choices(features), [variant.name for variant in about.inputs.variants]
    for each in backbones:
        require(name_of(each) in used, f"--features names {each}, but the run's are: {', '.join(used)}.")

    from .trained_model import TrainedModel

    result = Captioned()
    with blaming(model):
        trained = TrainedModel(about, tensors, chosen_device)
        if cache is not None:
            inputs = matching_inputs(cache, about.inputs)
            ids = _chosen_ids(inputs, split, folder)
            with progress("Captioning", len(ids), "videos") as advance:
                for video_id, tokens in trained.search(inputs, ids):
                    result.captions[video_id] = about.tokenizer.decode(tokens)
                    if pages is not None:
                        _explain(trained, inputs.video(video_id), tokens, pages, result)
                    advance(1)
            return result

        from .raw import Failed, Supplied, extract_inputs

        found = find_videos(paths, encoding=encoding)
        warn(*found.notes)
        supplied = Supplied(weights or {}, backbones, if_changed)
        with closing(extract_inputs(found.videos, about.inputs, supplied, sections, device)) as extracted:
            for video in extracted:
                if isinstance(video, Failed):
                    result.failures[video.id] = video.cause
                    continue
                tokens = trained.search_one(video)
                result.captions[video.id] = about.tokenizer.decode(tokens)
                if pages is not None:
                    _explain(trained, video, tokens, pages, result)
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
