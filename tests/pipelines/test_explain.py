import base64
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from support.numbered import read_index
from support.pages import attended, elements
from support.tokens import FIRST_WORD
from support.videos import write_numbered
from vidcap.artifacts.records import Clusters, FrameFeatures, Tracks
from vidcap.artifacts.stages import Source
from vidcap.captioners.traces import Arc, FrameTrace, Region, TreeTrace
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.pipelines.dataset.input_spec import InputSpec
from vidcap.pipelines.dataset.inputs import VideoData
from vidcap.pipelines.pages.explain import write_page

ID = "</title><script>document.title=1</script>\"'&amp;"
WORDS = ["=SUM(A1)", "<img src=x onerror=alert(1)>", "猫😀", "قطة"]
ROWS, WIDTH, HEIGHT = 5, 64, 48

WHOLE = Region((0, 0, 0, 1, 1, 1), (0,), merged=False)
FIRST = Region((0.125, 0.25, 0, 0.5, 0.5, 0.4), (1,), merged=False)
SECOND = Region((0.5, 0.5, 0.5, 1, 0.75, 0.9), (2,), merged=False)
BOTH = Region((0.125, 0.25, 0, 1, 0.75, 0.9), (1, 2), merged=True)
ARCS = Arc(2, 1, 3, BOTH), Arc(2, 3, 4, None), Arc(0, 2, 4, None)
TREE = TreeTrace((0, 2, 4), (WHOLE, FIRST, SECOND, BOTH), (0.9, 0.8, 0.7, 0.6), ARCS)
OFFSETS = np.linspace(-1, 0.5, 2 * ROWS * 3, dtype=np.float32).reshape(2, ROWS, 3)
TEMPORAL = FrameTrace(0.05 + 0.75 * np.eye(ROWS, dtype=np.float32)[[3, 0, 4, 1]], OFFSETS)
TRACES = {
    "tsa-ed": TREE,
    "tsa-ed-flat": replace(TREE, attended=(WHOLE, FIRST, SECOND, FIRST), arcs=()),
    "tsa-ed-global": TreeTrace((0, 2, 4), (), (), ()),
    "tdconved": TEMPORAL,
    "tdconved-2": FrameTrace(None, OFFSETS),
    "tdconved-1": FrameTrace(None, None),
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """41 frames. Cluster 0 moves right from frame 0, and cluster 1 from frame 20."""
    path = write_numbered(tmp_path_factory.mktemp("explain") / "clip.mp4", 41, size=(WIDTH, HEIGHT))
    indices = np.arange(0, 41, 5)
    features = FrameFeatures(np.zeros((9, 2), np.float32), indices, indices / 25)
    points = np.array([[8, 12], [16, 24], [32, 24], [48, 36]])[:, None] + np.arange(16)[:, None] * [1, 0]
    tracks = Tracks(points.astype(np.float32), np.array([0, 0, 20, 20], np.int32), 41, WIDTH, HEIGHT, 1.0)
    clusters = Clusters(np.array([0, 0, 1, 1], np.int32), np.zeros((2, 6), np.float32))
    return VideoData(ID, Source(str(path)), [features], None, tracks, clusters)


def page_of(folder, video, trace, words=WORDS):
    tokenizer = WordTokenizer(words)
    about = SimpleNamespace(inputs=InputSpec([]), sizes=SimpleNamespace(rows=ROWS), tokenizer=tokenizer)
    write_page(folder / "page.html", video, about, range(FIRST_WORD, len(tokenizer)), trace)
    return folder / "page.html"


def shown_frames(page):
    """By what each embedded picture says it is, the number that it really shows."""
    shown = {}
    for name, found in elements(page):
        if name == "image":
            jpeg = np.frombuffer(base64.b64decode(found["href"].partition(",")[2]), np.uint8)
            shown[int(found["id"].removeprefix("frame-"))] = read_index(cv2.imdecode(jpeg, 1)[..., ::-1])
    return shown


@pytest.mark.parametrize("model", TRACES)
def test_a_page_holds_its_own_frames_and_nothing_that_runs(tmp_path, video, model):
    page = page_of(tmp_path, video, TRACES[model])
    shown = shown_frames(page)
    assert {0, 20, 40} <= shown.keys() and list(shown) == list(shown.values())
    for name, found in elements(page):
        assert name not in ("script", "img", "link") and "src" not in found
        assert found.get("href", "#").startswith(("#", "data:image/jpeg"))
        if name == "use":
            assert int(found["href"].removeprefix("#frame-")) in shown


def test_each_words_candidate_can_be_read_back(tmp_path, video):
    found = attended(page_of(tmp_path, video, TREE))
    assert [(each.clusters, each.whole) for each in found] == [
        ([], True),
        ([0], False),
        ([1], False),
        ([0, 1], False),
    ]


@pytest.mark.parametrize("model", ["tsa-ed", "tdconved"])
@pytest.mark.parametrize("fault", ["gone", "shorter", "longer", "imported"])
def test_without_its_video_a_page_says_so_and_shows_no_wrong_frame(tmp_path, video, model, fault):
    path = tmp_path / "other.mp4"
    if fault in ("shorter", "longer"):
        write_numbered(path, 30 if fault == "shorter" else 50)
    page = page_of(
        tmp_path, replace(video, source=None if fault == "imported" else Source(str(path))), TRACES[model]
    )
    assert "No frames are shown" in page.read_text(encoding="utf-8") and not shown_frames(page)


@pytest.mark.parametrize(
    "trace", [replace(TREE, attended=(), weights=(), arcs=()), FrameTrace(np.zeros((0, ROWS)), 0 * OFFSETS)]
)
def test_an_empty_caption_and_an_undecodable_id_still_give_a_page(tmp_path, video, trace):
    page = page_of(tmp_path, replace(video, id="caf\udce9\x1b"), trace, [])
    assert "<title>caf\\udce9\\x1b</title>" in page.read_text(encoding="utf-8")


def opened(browser, path, width=1200):
    """Checks that the page asks for nothing, logs nothing, fits the window and keeps text as text."""
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri())
    assert [each for each in events if not each.startswith("data:")] == [path.as_uri()]
    assert page.title() == ID and page.locator(".word > bdi").all_inner_texts() == WORDS
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def test_in_a_browser_boxes_lie_on_their_tracks_and_arrows_join_their_words(tmp_path, video, browser):
    page = opened(browser, page_of(tmp_path, video, TREE))
    word = page.locator(".word").nth(1)
    picture, box = word.locator(".picture").bounding_box(), word.locator("rect").bounding_box()
    frame = int(word.locator("use").get_attribute("href").removeprefix("#frame-"))
    x, y = (box[at] + box[size] / 2 - picture[at] for at, size in (("x", "width"), ("y", "height")))
    assert np.array([x, y]) * WIDTH / picture["width"] == pytest.approx([12 + frame, 18], abs=0.5)

    pixels = cv2.imdecode(np.frombuffer(word.locator(".picture").screenshot(), np.uint8), 1)
    assert pixels.min(axis=2).max() > 200 and pixels.max(axis=2).min() < 60  # the frame, and no grey blank

    columns = [each.bounding_box() for each in page.locator(".word").all()]
    for arc, drawn in zip(ARCS, page.locator(".arc").all(), strict=True):
        box = drawn.bounding_box()
        for end, position in zip(
            (box["x"], box["x"] + box["width"]), sorted((arc.head, arc.child)), strict=True
        ):
            assert 0.3 < (end - columns[position]["x"]) / columns[position]["width"] < 0.7
    page.locator(".arc a").click()
    assert page.locator("article:target .head").inner_text().strip() == WORDS[2]
    opened(browser, tmp_path / "page.html", width=380)


def test_in_a_browser_attention_and_offsets_stand_under_their_frames(tmp_path, video, browser):
    page = opened(browser, page_of(tmp_path, video, TEMPORAL))
    chosen = [each.get_attribute("href") for each in page.locator(".word use").all()]
    assert chosen == ["#frame-30", "#frame-0", "#frame-40", "#frame-10"]
    assert page.locator(".heat").all_inner_texts()[:ROWS] == ["5", "5", "5", "80", "5"]

    def centre(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    frames = [centre(each)[0] for each in page.locator("table").last.locator("thead .picture").all()]
    x, y = np.array([centre(each) for each in page.locator(".chart g").first.locator(".dot").all()]).T
    assert x == pytest.approx(frames, abs=2)
    assert (
        np.corrcoef(y, OFFSETS[0, :, 0])[0, 1] < -0.999 and y.min() > centre(page.locator(".axis").first)[1]
    )
    opened(browser, tmp_path / "page.html", width=380)
