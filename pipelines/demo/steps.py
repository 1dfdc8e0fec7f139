"""`vidcap-demo`: generated videos, taken through extraction and both captioners to a page."""

import csv
import io
import shlex
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...artifacts.errors import InputError, VidcapError, require
from ...artifacts.files import atomic_path, write_atomically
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
    missing: str | None  # why TSA-ED was left out, if it was


def run_demo(out: Path) -> Demo:
    """Each step is announced as the command that does the same.

    Only pages are ever written twice. So a rerun does what is missing, and keeps what a user has changed.
    """
    _claim(out)
    try:
        pipeline_version(ParseSettings())
        missing = None
    except InputError as error:
        missing = f"TSA-ED is left out, because {error}"
        note(missing)
    models, trees = ["tdconved"] if missing else list(SETTINGS), not missing

    clips = list(_clips())
    videos, table, cache = out / "videos", out / "captions.csv", out / "cache"
    _write_clips(clips, videos, table)

    options = ["--captions", table, "--cache", cache, "--features", BACKBONE, "--frames", FRAMES]
    _announce("vidcap-extract", videos, *options, *["--trajectories", "--transitions"] * trees)
    summary = extract(
        videos, cache, captions=table, features=BACKBONE, frames=FRAMES, trajectories=trees, transitions=trees
    )
    truth = {clip.id: clip.caption for clip in clips}
    _require_all(summary.failed, truth)

    captions, pages = {}, {}
    for model in models:
        config, run, folder = out / f"{model}.toml", out / "runs" / model, out / "pages" / model
        write_atomically(config, SETTINGS[model].encode(), replace=False)
        if RunFolder(run).finished:
            note(f"\n{run} is finished already. Delete it to train again.")
        else:
            _announce("vidcap-train", cache, "--model", model, "--config", config, "--out", run)
            # By its full name, in case other features have been added to this cache.
            train(cache, model=model, out=run, features=summary.features, config=config, meteor=False)
        _announce("vidcap-caption", run, "--cache", cache, "--split", "test", "--explain", folder)
        explained = caption(run, cache=cache, split="test", explain=folder)
        _require_all(explained.failures, truth)
        truth = {video_id: text for video_id, text in truth.items() if video_id in explained.captions}
        require(bool(truth), f"{table} holds out none of the demo's clips. Name a new folder with --out.")
        captions[model], pages[model] = explained.captions, explained.pages[next(iter(truth))]
    return Demo(truth, captions, pages, missing)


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
    folder.mkdir(exist_ok=True)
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
