"""The page of a run, and its TensorBoard log."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from support.pages import elements
from support.toy_corpus import add_captions, small, toy_cache, toy_splits
from vidcap.artifacts import InputError, errors
from vidcap.captioners.metrics import score
from vidcap.extractors import read_frames
from vidcap.pipelines import train
from vidcap.pipelines.pages.curves import curves

MARKUP = '</li><script>document.title = "run"</script> & <img src=x>'
SPLITS = {"a": "train", "b": "train", "c": "val", "d": "val", "<b>e": "test", "f": "test", "g": "test"}
CAPTIONS = {name: [f"number {name[-1]} counts up", *[f"bars {name[-1]}"] * 4, MARKUP] for name in SPLITS}
CAPTIONS["g"] = CAPTIONS["a"]


def quick(cache, out, **options):
    return train(cache, out=out, **{"config": small(), "epochs": 3, "meteor": False} | options)


def test_in_a_browser_the_page_shows_scores_curves_and_clips_with_their_own_frames(job):
    job.add(*SPLITS)
    assert job.extract("--frames", 3, "--workers", 1).status == 0
    add_captions(job.cache, [(name, text, SPLITS[name]) for name in SPLITS for text in CAPTIONS[name]])
    (job.videos / "f.mp4").write_bytes((job.videos / "a.mp4").read_bytes())
    (job.videos / "<b>e.mp4").unlink()
    (job.videos / "g.mp4").touch()
    trained = quick(job.cache, job.folder / "run", epochs=6)
    path = trained.run / "report.html"
    assert str(job.folder) not in path.read_text() and path.read_text().count("moved or changed") == 2

    addresses = [found["src"] for name, found in elements(path) if name == "img"]
    middle = Image.open(io.BytesIO(base64.b64decode(addresses[1].partition(",")[2])))
    frames = (Image.fromarray(each).resize(middle.size) for each in read_frames(job.videos / "g.mp4", 20))
    assert np.argmin([np.abs(np.array(each, float) - np.array(middle)).mean() for each in frames]) == 10

    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.set_viewport_size({"width": 380, "height": 800})
        page.goto(path.as_uri())
        assert [each for each in events if not each.startswith("data:")] == [path.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert (
            page.locator("script").count() == 0 and page.locator("li").all_text_contents().count(MARKUP) == 3
        )
        assert page.locator(".figures td").last.inner_text() == f"{100 * trained.test['CIDEr']:.1f}"
        assert page.locator(".curve").first.locator("circle").count() == 2 * trained.epochs
        videos = score(
            trained.predictions, {each: CAPTIONS[each] for each in trained.predictions}, meteor=False
        ).videos
        ranked = sorted(videos, key=lambda each: (-videos[each]["CIDEr"], each))
        assert page.locator(".clip > p > bdi").all_inner_texts() == ranked
        assert page.locator(".clip h3").all_inner_texts() == [trained.predictions[each] for each in ranked]


@pytest.mark.parametrize(("val", "test", "cards"), [(6, 20, 12), (2, 0, 2), (0, 1, 1), (0, 0, 0)])
def test_imported_features_and_missing_splits_get_a_page(tmp_path, val, test, cards):
    cache = toy_cache(tmp_path, toy_splits(2, val, test), names=["looks"])
    names = [name for name, _ in elements(quick(cache, tmp_path / "run", epochs=1).run / "report.html")]
    assert names.count("article") == cards and "img" not in names and "polyline" in names


@pytest.mark.parametrize("values", [[0.0], [5.0, 5.0], [-2.0, None, 1e7], [1e-9, 2e-9], list(range(500))])
def test_a_curve_stays_in_its_frame_and_rises_with_its_values(values):
    line = curves({"title": {"name": values}}, 1)[0].find(".//polyline")
    across, down = np.array([each.split(",") for each in line.get("points").split()], float).T
    assert (np.diff(across) > 0).all() and (np.diff(down) <= 0).all()
    assert across.min() >= 0 and across.max() <= 360 and down.min() >= 0 and down.max() <= 200


def test_a_series_keeps_its_colour_from_chart_to_chart():
    both, one = curves({"loss": {"train": [1], "val": [2]}, "score": {"val": [3]}}, 1)
    (train, val), (again,) = ([line.get("stroke") for line in each.iter("polyline")] for each in (both, one))
    assert train != val == again


def test_tensorboard_gets_each_epoch_of_the_last_run_once(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    cache = toy_cache(tmp_path, toy_splits(2, 2, 0), names=["looks"])
    for epochs in (3, 2):
        run = quick(cache, tmp_path / "run", epochs=epochs, tensorboard=True, overwrite=True).run
    logged = events.EventAccumulator(str(run / "tensorboard")).Reload().Scalars("val/loss")
    history = json.loads((run / "metrics.json").read_text())["epochs"]
    assert [(each.step, each.value) for each in logged] == [
        (each["number"], pytest.approx(each["val_loss"])) for each in history
    ]


def test_without_tensorboard_the_option_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"vidcap\[tensorboard\]"):
        quick(tmp_path / "cache", tmp_path / "run", tensorboard=True)
