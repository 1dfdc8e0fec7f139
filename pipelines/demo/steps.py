"""`vidcap-demo`: generated videos, captioned by the pretrained model and then by both papers' models."""

import csv
import io
import shlex
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...artifacts.errors import InputError, VidcapError, require
from ...artifacts.files import atomic_path, write_atomically
from ...extractors.backbones.finding import find_weights
from ...parsing.dependencies import ParseSettings, pipeline_version
from ..captioning.api import caption
from ..console import note, progress
from ..extraction.api import extract
from ..runs.folder import RunFolder
from ..training.api import train
from .scenes import COLOURS, GROUNDS, SHAPES, Scene, random_scene

MARKER = ".vidcap-demo"
_MARK = b"vidcap-demo 1\n"  # raise the number when the clips change, since those on disk are kept
SPLITS = {"train": 90, "val": 8, "test": 8}
BACKBONE, FRAMES = "resnet18", 5
# The pretrained model needs few clips, and each of its frames takes a CPU seconds.
PRETRAINED, FEW = "smolvlm2", {"train": 16, "val": 0, "test": 8}
FINE_TUNING = "[train]\nepochs = 4\n"
# Far smaller than the papers' models, as the task is, so that each trains in seconds.
SETTINGS = {
    "tdconved": "[model]\nwidth = 128\nattention_width = 128\ndropout = 0.1\nfeature_dropout = 0.3\n\n"
    "[train]\nbatch_size = 10\nepochs = 15\n",
    "tsa-ed": "[model]\nembedding_width = 128\nattention_width = 128\nlstm_width = 256\ndropout = 0.2\n\n"
    "[train]\nbatch_size = 10\nepochs = 12\nlearning_rate = 0.002\n",
}


@dataclass(frozen=True)
class Clip:
    id: str
    split: str
    caption: str
    scene: Scene


@dataclass(frozen=True)
class Demo:
    truth: dict[str, str]  # the held-out clips' captions, by id
    captions: dict[str, dict[str, str]]  # by model, then id
    pages: dict[str, Path]  # by model, for the first held-out clip
    missing: list[str]  # why each model that was left out was


def run_demo(out: Path) -> Demo:
    """Each step is announced as the command that does the same.

    Only pages are ever written twice. So a rerun does what is missing, and keeps what a user has changed.
    """
    _claim(out)
    missing: list[str] = []
    pretrained = _available("The pretrained model", lambda: find_weights(PRETRAINED), missing)
    trees = _available("TSA-ED", lambda: pipeline_version(ParseSettings()), missing)
    clips = list(_clips())
    truth = {clip.id: clip.caption for clip in clips}
    captions, pages = _pretrained_captions(out / "few", clips) if pretrained else {}, {}

    cache, features = _extract(out, clips, BACKBONE, FRAMES, trees=trees)
    for model in SETTINGS if trees else ["tdconved"]:
        run, folder = _train(out, model, SETTINGS[model], features), out / "pages" / model
        _announce("vidcap-caption", run, "--cache", cache, "--split", "test", "--explain", folder)
        explained = caption(run, cache=cache, split="test", explain=folder)
        _require_all(explained.failures, truth)
        captions[model], pages[model] = explained.captions, explained.pages
    truth = {id_: text for id_, text in truth.items() if all(id_ in each for each in captions.values())}
    require(bool(truth), f"{out} holds out none of the demo's clips. Name a new folder with --out.")
    return Demo(truth, captions, {model: each[next(iter(truth))] for model, each in pages.items()}, missing)


def _available(what: str, check: Callable[[], object], missing: list[str]) -> bool:
    try:
        check()
    except InputError as error:
        missing.append(f"{what} is left out, because {error}")
        note(missing[-1])
        return False
    return True


def _pretrained_captions(out: Path, clips: list[Clip]) -> dict[str, dict[str, str]]:
    """With no training, and then fine-tuned on a few of the clips."""
    few = [clip for clip in clips if int(clip.id[-2:]) < FEW[clip.split]]
    cache, features = _extract(out, few, PRETRAINED, 1, trees=False)

    def held_out(run: Path | str) -> dict[str, str]:
        _announce("vidcap-caption", run, "--cache", cache, "--split", "test")
        return caption(run, cache=cache, split="test").captions

    return {PRETRAINED: held_out(PRETRAINED), "vlm": held_out(_train(out, "vlm", FINE_TUNING, features))}


def _extract(
    out: Path, clips: list[Clip], backbone: str, frames: int, *, trees: bool
) -> tuple[Path, list[str]]:
    """The cache, and the full name of its new features, in case others have been added to it."""
    videos, table, cache = out / "videos", out / "captions.csv", out / "cache"
    _write_clips(clips, videos, table)
    options = ["--captions", table, "--cache", cache, "--features", backbone, "--frames", frames]
    _announce("vidcap-extract", videos, *options, *["--trajectories", "--transitions"] * trees)
    summary = extract(
        videos, cache, captions=table, features=backbone, frames=frames, trajectories=trees, transitions=trees
    )
    _require_all(summary.failed, [clip.id for clip in clips])
    return cache, summary.features


def _train(out: Path, model: str, settings: str, features: list[str]) -> Path:
    cache, config, run = out / "cache", out / f"{model}.toml", out / "runs" / model
    write_atomically(config, settings.encode(), replace=False)
    if RunFolder(run).finished:
        note(f"\n{run} is finished already. Delete it to train again.")
    else:
        _announce("vidcap-train", cache, "--model", model, "--config", config, "--out", run)
        train(cache, model=model, out=run, features=features, config=config, meteor=False)
    return run


def _claim(out: Path) -> None:
    require(not out.exists() or out.is_dir(), f"{out} is a file. --out names a folder for the demo.")
    marker, advice = out / MARKER, "Name a new or empty folder with --out."
    if marker.is_file():
        require(marker.read_bytes() == _MARK, f"{out} holds another version's demo. {advice}")
        return
    require(
        not out.exists() or not any(out.iterdir()), f"{out} holds files that are not the demo's. {advice}"
    )
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(marker, _MARK)


def _clips() -> Iterator[Clip]:
    """Two of six things move in each, and are named in one fixed order."""
    random, things = np.random.default_rng(0), list(zip(COLOURS, SHAPES, strict=True))
    for split, count in SPLITS.items():
        for number in range(count):
            moving = [things[index] for index in sorted(random.permutation(len(things))[:2])]
            ground = str(random.choice(list(GROUNDS)))
            names = (f"{'an' if colour[0] in 'aeiou' else 'a'} {colour} {shape}" for colour, shape in moving)
            text = f"{' and '.join(names)} are moving over {ground}"
            yield Clip(f"{split}-{number:02}", split, text, random_scene(random, ground, moving))


def _write_clips(clips: list[Clip], folder: Path, table: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with progress("Drawing", len(clips), "videos") as advance:
        for clip in clips:
            if not (path := folder / f"{clip.id}.mp4").exists():
                with atomic_path(path) as temporary:
                    clip.scene.write(temporary)
            advance(1)
    text = io.StringIO()
    csv.writer(text).writerows(
        [("video_id", "caption", "split"), *((clip.id, clip.caption, clip.split) for clip in clips)]
    )
    write_atomically(table, text.getvalue().encode(), replace=False)


def _announce(*command: object) -> None:
    note(f"\n$ {shlex.join(map(str, command))}")


def _require_all(failures: Mapping[str, str], needed: Container[str]) -> None:
    for video_id, cause in failures.items():
        if video_id in needed:
            raise VidcapError(f'the demo cannot go on without "{video_id}": {cause}')
