"""The files of `--to`, read back by other programs."""

import csv
import io
import json
from pathlib import Path

import av
import pytest
from pyarrow import parquet

from support.films import film
from support.videos import write_video
from vidcap.artifacts.stages import Source
from vidcap.pipelines import Caption, Shot
from vidcap.pipelines.captioning.formats import SUBTITLES, TABLES
from vidcap.pipelines.captioning.journal import Progress

TEXTS = [
    *("=SUM(A1)", "<b>bold</b> &amp; <i>", "-->", "00:00:07,000 --> 00:00:08,000", "7", 'one,"two"\n\nthree'),
    *(r"{\an8}up\Nhere", "NOTE 猫が走る"),
]
FLAT = [" ".join(text.split()) for text in TEXTS]
SHOTS = [Shot(at, at + 1, "ok", text, -0.5) for at, text in enumerate(TEXTS)]
VIDEO = Progress("=a", Source("/v/caf\udce9.mp4"), "", 0, [*SHOTS, Shot(8, 3661.25, "blank")], "failed")
HEADER = ["id", "path", "start_seconds", "end_seconds", "caption", "score", "status"]


def test_json_lines_and_parquet_hold_the_same_rows():
    rows = list(map(json.loads, TABLES[".jsonl"]([VIDEO], 1).splitlines()))
    assert rows == parquet.read_table(io.BytesIO(TABLES[".parquet"]([VIDEO], 1))).to_pylist()
    assert list(rows[0]) == HEADER and [row["caption"] for row in rows] == [*TEXTS, "", ""]
    assert [list(row.values())[2:] for row in rows[-2:]] == [
        [8, 3661.25, "", None, "blank"],
        [3661.25, None, "", None, "failed"],
    ]


def test_no_cell_of_a_csv_file_is_a_formula():
    header, *rows = csv.reader(io.StringIO(TABLES[".csv"]([VIDEO], 1).decode("utf-8-sig"), newline=""))
    assert header == HEADER and rows[0] == ["'=a", r"/v/caf\udce9.mp4", "0", "1", "'=SUM(A1)", "-0.5", "ok"]
    assert [row[4].removeprefix("'") for row in rows[:-2]] == TEXTS


def test_runners_up_get_a_column():
    video = Progress("a", None, "", 0, [Shot(None, None, "ok", "one", -1.0, (Caption("two", -2.0),))])
    expected = [{"caption": "two", "score": -2.0}]
    assert json.loads(TABLES[".jsonl"]([video], 2))["alternatives"] == expected
    assert parquet.read_table(io.BytesIO(TABLES[".parquet"]([video], 2)))["alternatives"].to_pylist() == [
        expected
    ]
    assert (
        json.loads(next(csv.DictReader(io.StringIO(TABLES[".csv"]([video], 2).decode())))["alternatives"])
        == expected
    )


@pytest.mark.parametrize("suffix", SUBTITLES)
def test_ffmpeg_finds_every_cue_and_no_markup(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").write_bytes(SUBTITLES[suffix]([VIDEO], 1))
    with av.open(path) as container:
        packets = [each for each in container.demux() if each.size]
        shown = [each.decode()[0].ass.decode().split(",", 8)[8] for each in packets]
        assert [(each.pts, each.duration) for each in packets] == [
            (1000 * at, 1000) for at in range(len(TEXTS))
        ]
    plain = [text.replace("\u2060", "") for text in shown]
    assert plain[:6] + plain[7:] == FLAT[:6] + FLAT[7:]
    assert "an8" in shown[6] and r"{\an8" not in shown[6] and r"up\Nhere" not in shown[6]


def test_a_browser_shows_every_cue_as_text(browser, tmp_path):
    write_video(tmp_path / "a.webm", film(5), codec="libvpx")
    (tmp_path / "a.vtt").write_bytes(SUBTITLES[".vtt"]([VIDEO], 1))
    (tmp_path / "a.html").write_text('<video src="a.webm"><track default src="a.vtt"></video>')
    page = browser.new_page()
    page.route("**/*", lambda route: route.fulfill(path=tmp_path / Path(route.request.url).name))
    page.goto("http://localhost/a.html")  # which the route answers, so no socket is opened
    page.wait_for_function("document.querySelector('track').readyState == 2")
    cues = page.evaluate(
        """[...document.querySelector('track').track.cues].map(cue =>
            [cue.startTime, cue.endTime, cue.getCueAsHTML().textContent,
             cue.getCueAsHTML().childElementCount])"""
    )
    assert cues == [[at, at + 1, text, 0] for at, text in enumerate(FLAT)]
