"""Input past a limit is refused at once, and odd surroundings give no traceback."""

import os
import subprocess

import openpyxl
import pytest

from support.jobs import BIN, vidcap_cache
from support.toy_corpus import small, toy_cache, toy_splits
from vidcap.artifacts import InputError
from vidcap.artifacts.files import temporary_path
from vidcap.parsing.captions import read_captions
from vidcap.parsing.tables import read_rows
from vidcap.pipelines import train, train_recipe


@pytest.mark.parametrize(
    "text",
    ["v0 " + "a dog runs " * 100_000, '{"v0": "%s"}' % ("a " * 100_000), '{"x%s": "a"}' % (".mp4" * 4000)],
    ids=["line", "caption", "id"],
)
def test_long_lines_captions_and_ids(tmp_path, text):
    (tmp_path / "c.txt").write_text(text)
    with pytest.raises(InputError, match=r"is over [\d,]+ characters"):
        read_captions(tmp_path / "c.txt")


@pytest.mark.parametrize(
    "value", ["[" * 2000 + "]" * 2000, "1" + "0" * 400, "1" * 5000], ids=["deep", "large", "long"]
)
def test_odd_settings(tmp_path, value):
    (file := tmp_path / "s.toml").write_text(f"[train]\nlearning_rate = {value}")
    for start in (lambda: train(tmp_path, out=tmp_path, config=file), lambda: train_recipe(tmp_path, file)):
        with pytest.raises(InputError, match=r"s\.toml"):
            start()


def test_max_words_has_a_limit(tmp_path):
    with pytest.raises(InputError, match="from 1 to 1000"):
        train(tmp_path, out=tmp_path, config={"search": {"max_words": 1_000_000}})


def test_a_stray_cell_does_not_widen_every_row(tmp_path):
    book = openpyxl.Workbook()
    for number in range(9):
        book.active.append([f"v{number}", "a.mp4"])
    book.active["XFD1"] = "x"
    book.save(tmp_path / "t.xlsx")
    assert max(len(cells) for _, cells in read_rows(tmp_path / "t.xlsx")[1:]) <= 256


def test_streams_that_are_closed_or_not_utf_8(tmp_path):
    cache = toy_cache(tmp_path, {"０": "train"}, names=["looks"])
    remove = [BIN / "vidcap-cache", "remove", cache, "--videos", "０"]
    said = subprocess.run(
        remove, env=os.environ | {"PYTHONIOENCODING": "latin-1"}, capture_output=True, check=True
    )
    assert rb"\uff10" in said.stdout
    subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *remove], check=True)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([remove[0], "export", cache, "--to", tmp_path / "out"], env=ascii_only, check=True)
    assert (tmp_path / "out/０.npy").exists()


def test_a_rerun_clears_what_a_killed_one_left(tmp_path, monkeypatch):
    cache, out = toy_cache(tmp_path, toy_splits(2, 0, 0), names=["looks"]), tmp_path / "out"
    out.mkdir()
    monkeypatch.setattr("psutil.pid_exists", lambda pid: False)
    temporary_path(out).touch()
    vidcap_cache("export", cache, "--to", out / "x.h5")
    assert not list(out.glob(".*"))
    (out / ".tmpAb12Cd").touch()
    train(cache, out=out, epochs=1, config=small(), meteor=False)
    assert not list(out.glob(".*"))
