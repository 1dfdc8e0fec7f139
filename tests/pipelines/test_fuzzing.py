"""Mangled files may raise `VidcapError` and nothing else. `make accept` gives each reader ten minutes."""

import itertools
import random
import resource
import time
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest

from support.fuzzing import mangled
from vidcap.artifacts import VidcapError
from vidcap.parsing.captions import CaptionOptions, read_captions
from vidcap.pipelines.experiments.recipe_file import read_recipe
from vidcap.pipelines.sources.discovery import _Search, find_videos
from vidcap.pipelines.upkeep.array_layouts import Layout
from vidcap.pipelines.upkeep.importing import survey

ROOT = Path(__file__).parent.parent.parent
CASES, SPANS = ROOT / "tests/cases", "video_id,path,start,end\na,a.mp4,0:01.5,2\nb,a.mp4,,3\n"


def files(folder, *patterns):
    return [(path.name, path.read_bytes()) for each in patterns for path in sorted(folder.rglob(each))]


def workbook():
    book = openpyxl.Workbook()
    for line in SPANS.splitlines():
        book.active.append(line.split(","))
    book.save("seed.xlsx")
    return Path("seed.xlsx").read_bytes()


SUBTITLES = b"1\n00:00:00,000 --> 00:00:01,000\n<i>a dog</i>\n\n2\n00:00:01,000 --> 00:00:02,500\nit sits\n"
READERS = {
    "captions": (
        lambda: [
            *files(CASES, "*.json", "*.jsonl", "*.csv", "*.txt", "*.parquet", "*.tar"),
            ("b.srt", SUBTITLES),
        ],
        lambda path, odd: read_captions(path, CaptionOptions(timed=odd)),
    ),
    "lists": (
        lambda: [("list.txt", b"# videos\na.mp4\n'./a.mp4'\n"), *files(CASES, "*.tar")],
        lambda path, odd: (
            read_captions([], CaptionOptions(splits=[("test", path)])) if odd else find_videos([path])
        ),
    ),
    "tables": (
        lambda: [
            ("t.csv", SPANS.encode()),
            ("t.tsv", SPANS.replace(",", "\t").encode()),
            ("t.xlsx", workbook()),
        ],
        lambda path, odd: find_videos([path]),
    ),
    "recipes": (lambda: files(ROOT / "pipelines/experiments", "*.toml"), lambda path, odd: read_recipe(path)),
    "imports": (
        lambda: files(CASES, "*.npz", "*.h5", "*.mat", "*.pt", "*.safetensors", "pooled.npy"),
        lambda path, odd: survey(Layout("frames" if odd else None, None), [path]),
    ),
}


@pytest.fixture(autouse=True)
def confined(tmp_path, monkeypatch):
    """A mangled list may name `/`. So folders outside the test's own look empty."""
    entries = _Search._entries

    def entries_inside(search, folder, **keywords):
        return entries(search, folder, **keywords) if Path(folder).resolve().is_relative_to(tmp_path) else []

    monkeypatch.setattr(_Search, "_entries", entries_inside)
    monkeypatch.chdir(tmp_path)


def fuzz(name, rounds):
    Path("a.mp4").touch()
    seeds, read = READERS[name][0](), READERS[name][1]
    with suppress(VidcapError):
        for file, data in seeds:  # so that the libraries are loaded before memory is watched
            Path(file).write_bytes(data)
            read(Path(file), False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for number in rounds:
        draw = random.Random(number)
        file, data = draw.choice(seeds)
        Path(file).write_bytes(mangled(data, draw))
        start = time.process_time()
        with suppress(VidcapError):
            read(Path(file), draw.random() < 0.3)
        assert time.process_time() - start < 30, number
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < 2**20  # kB
    return number + 1


@pytest.mark.parametrize("name", READERS)
def test_briefly(name):
    fuzz(name, range(400))


@pytest.mark.accept
@pytest.mark.parametrize("name", READERS)
def test_for_ten_minutes(name, monkeypatch):
    monkeypatch.setattr("logging.root.manager.disable", 50)
    end = time.monotonic() + 600
    print(name, fuzz(name, itertools.takewhile(lambda _: time.monotonic() < end, itertools.count())), "files")
