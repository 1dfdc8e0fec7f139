"""`caption`: a run's captions for raw videos, or for the videos of a cache."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...artifacts.errors import InputError, VideoError, require
from ...artifacts.files import digest
from ...captioners.settings import SearchSettings, TrainSettings
from ...extractors.devices import worker_devices
from ...parsing.splits import SPLITS
from ..arguments import PathLike, as_list
from ..config import ConfigSource, load_config
from ..console import note, progress
from ..dataset.inputs import Inputs, VideoData, matching_inputs
from ..runs.folder import RunFolder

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
) -> Captioned:
    """Caption raw `videos` (files or folders), or those of a `cache`, or of one `split` of it.

    Raw videos are extracted as the run's cache was; `weights` gives a backbone's file by its name.
    `explain` is a folder for one HTML page a video. A video that cannot be read is listed in the
    result's `failures`; anything else raises `VidcapError`.
    """
    paths = as_list(videos)
    require(bool(paths) or cache is not None, "name the videos to caption, or a cache with --cache.")
    require(not paths or cache is None, "name either videos or --cache, not both.")
    require(split in (None, *SPLITS), f"split must be train, val or test, not {split!r}.")
    require(
        split is None or cache is not None, "--split chooses among a cache's videos, so it needs --cache."
    )
    (chosen_device,) = worker_devices(TrainSettings(device=device or "auto").device, 1)
    folder, sections = RunFolder(run), load_config(config)
    description, tensors = folder.read()
    if not folder.finished:
        note(f"{run} is unfinished, so its best epoch so far is used.")
    search = sections.section("search", SearchSettings, defaults=asdict(description.search), beam=beam)
    description = replace(description, search=search)
    pages = None if explain is None else Path(explain)
    require(
        pages is None or not pages.is_file(), f"{pages} is a file. --explain names a folder for the pages."
    )

    from .trained_model import TrainedModel

    model, result = TrainedModel(description, tensors, chosen_device), Captioned()
    if cache is not None:
        inputs = matching_inputs(cache, description.recipe)
        ids = _chosen_ids(inputs, split, folder)
        with progress("Captioning", len(ids), "videos") as advance:
            for video_id, words in model.search(inputs, ids):
                result.captions[video_id] = model.text(words)
                if pages is not None:
                    _explain(model, inputs.video(video_id), words, pages, result)
                advance(1)
        return result

    from .raw import Failure, describe

    for video in describe(paths, description.recipe, weights=weights, device=device, config=config):
        if isinstance(video, Failure):
            result.failures[video.id] = video.cause
            continue
        words = model.search_one(video)
        result.captions[video.id] = model.text(words)
        if pages is not None:
            _explain(model, video, words, pages, result)
    return result


def coco_results(captions: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"image_id": video_id, "caption": text} for video_id, text in captions.items()]


def _chosen_ids(inputs: Inputs, split: str | None, folder: RunFolder) -> list[str]:
    if split is None:
        return sorted(inputs.ids)
    # The run's own record comes first: a video that it trained on is never passed off as a test video.
    recorded = folder.read_split() if folder.finished else {}
    splits = dict(inputs.splits()) | {each: name for name, ids in recorded.items() for each in ids}
    if not (ids := sorted(each for each in inputs.ids if splits.get(each) == split)):
        raise InputError(f"none of the cache's videos is in the {split} split.")
    return ids


def _explain(
    model: "TrainedModel", video: VideoData, words: Sequence[int], folder: Path, result: Captioned
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / page_name(video.id, {each.name.casefold() for each in result.pages.values()})
    try:
        model.write_page(path, video, words)
        result.pages[video.id] = path
    except VideoError as error:
        result.failures[video.id] = f"no page: {error}"


def page_name(video_id: str, taken: set[str]) -> str:
    """`<id>.html` where that is a plain file name; otherwise what is plain of it, and a hash."""
    plain = re.sub(r"[^\w.+=, ()-]|^\.", "_", video_id).encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")
    if plain != video_id or f"{plain}.html".casefold() in taken:
        plain += "-" + digest(video_id.encode(errors="surrogatepass"))[:8]
    return f"{plain}.html"
