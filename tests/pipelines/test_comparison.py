"""Several systems at once: their figures, and their page in a browser."""

import json
import random

import pytest

from support.jobs import call
from support.videos import write_numbered
from vidcap.artifacts import InputError
from vidcap.pipelines import compare, evaluate
from vidcap.pipelines.commands.evaluate import main

MARKUP = "</script><img src=x onerror=alert(1)> =SUM(A1)"


def systems(count):
    draw, words = random.Random(0), [f"w{number}" for number in range(50)]
    references = {f"v{at}": [" ".join(draw.choices(words, k=6)) for _ in range(20)] for at in range(count)}
    good = {id_: f"{texts[0]} too" for id_, texts in references.items()}
    return references, good, {id_: text if draw.random() < 0.5 else "w1 w2" for id_, text in good.items()}


def test_differences_are_paired_and_each_score_is_the_files_own():
    references, good, half = systems(40)
    named = {"half": half, "good": good, "same": {f"{id_}.mp4": text for id_, text in reversed(half.items())}}
    result = compare(named, references, meteor=False)
    alone = [evaluate(each, references, meteor=False).corpus["CIDEr"] for each in (half, good)]
    difference, low, high = result.differences["good"]["CIDEr"]
    assert 0 < low < difference == alone[1] - alone[0] < high
    assert result.differences["same"]["CIDEr"] == pytest.approx((0, 0, 0))
    with pytest.raises(InputError, match=r"half has captions of 1 video that part lacks: .v0"):
        compare({"half": half, "part": dict(list(good.items())[1:])}, references, meteor=False)


def test_the_command_names_files_by_what_differs_and_counts_diversity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["t,a dog runs,train", "x,a dog is running,test", "y,a cat naps,test", "z,a man sings,test"]
    (tmp_path / "refs.csv").write_text("\n".join(["id,caption,split", *rows]))
    for name, texts in {
        "a": ["A dog runs.", "a dog runs", "a man"],
        "b": ["a dog", "a cat", "a man"],
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "p.json").write_text(json.dumps(dict(zip("xyz", texts, strict=True))))
    write_numbered(tmp_path / "videos/x.mp4", 5)
    (tmp_path / "videos/y.mp4").write_text("broken")
    command = "a/p.json", "b/p.json", "--references", "refs.csv", "--split", "test", "--no-meteor"
    figures = json.loads(call(main, *command, "--json").out)["systems"]
    expected = {"length": 8 / 3, "distinct": 2 / 3, "vocabulary": 4, "novel": 1 / 3}
    assert figures["a"]["diversity"] == expected and figures["b"]["diversity"]["novel"] == 1
    result = call(main, *command, "--report", "r.html", "--videos", "videos")
    assert result.status == 0 and "Difference from a" in result.out
    assert 'lack of the video: 1 clip ("z")' in result.err and 'cannot be decoded: "y"' in result.err
    assert (tmp_path / "r.html").read_text().count("data:image/jpeg") == 1
    for more in (["--report", "refs.csv"], ["--per-video"], ["--videos", "videos"]):
        assert call(main, *command, *more).status == 2


@pytest.mark.parametrize("count", [410, pytest.param(3000, marks=pytest.mark.accept)])
def test_the_page_sorts_and_filters_and_text_stays_text(tmp_path, browser, count):
    references, good, half = systems(count)
    good["v123"] = MARKUP
    write_numbered(tmp_path / "videos/v0.mp4", 5)
    result = compare(
        {"half": half, MARKUP: good},
        references,
        meteor=False,
        report=tmp_path / "r.html",
        videos=tmp_path / "videos",
    )
    page, troubles = browser.new_page(), []
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.goto((tmp_path / "r.html").as_uri())

    def shown():
        return page.locator("#clips td:first-child").all_inner_texts()

    assert len(shown()) == 200 and page.inner_text("#count") == f"{count:,} of {count:,} clips"
    page.wait_for_function("() => document.images[0].naturalWidth === 64")
    page.click("#more")
    assert len(shown()) == 400
    first, second = (
        {id_: row["CIDEr"] for id_, row in each.videos.items()} for each in result.systems.values()
    )
    page.click("button:text-is('half'), button:has(:text-is('half'))")
    assert first[shown()[0]] == pytest.approx(max(first.values()), rel=1e-5)
    page.dblclick("button[data-gap='1']")
    assert shown()[0] == min(first, key=lambda id_: second[id_] - first[id_])
    page.fill("#text", "ONERROR")
    assert shown() == ["v123"] and MARKUP in page.inner_text("#clips tbody")
    page.select_option("#place", "half")
    assert shown() == [] and not troubles
