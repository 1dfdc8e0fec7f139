"""Edit lists of several parts, default tracks and animations; and what an artifact says of its video."""

import json
from dataclasses import replace
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
from PIL import Image, ImageSequence

from support.jobs import call
from support.videos import write_numbered
from vidcap.artifacts.cache import Cache
from vidcap.artifacts.manifests import Manifest
from vidcap.artifacts.stages import Source
from vidcap.extractors import read_frames
from vidcap.extractors.video.decode import pick_frames
from vidcap.extractors.video.settings import DecodeSettings, Sampling
from vidcap.pipelines.commands.extract import main
from vidcap.pipelines.sources.discovery import find_videos

TESTS = Path(__file__).parent.parent
EDITED = TESTS / "cases/mov-two-edits/edit_two_parts.mov"
PREVIEWED = TESTS / "cases/preview-track-first/preview_track_first.mp4"


@pytest.mark.parametrize(
    ("span", "sampling", "expected"),
    [((), Sampling(fps=5), range(0, 50, 5)), ((1.2, 2.0), Sampling("all"), range(30, 50))],
)
def test_an_edit_list_of_two_parts(span, sampling, expected):
    with av.open(str(EDITED)) as container:
        played = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames, _ = pick_frames(Source(str(EDITED), *span), DecodeSettings(), sampling.indices, np.array)
    np.testing.assert_allclose(list(frames.values()), [played[each] for each in expected], atol=3)


def test_the_default_track_is_read():
    assert read_frames(PREVIEWED, "all").shape == (10, 72, 96, 3)


def test_each_animated_webp_is_a_video():
    videos = find_videos([TESTS / "cases/webp-folder-one-video/clips"]).videos
    assert len(videos) == 3
    for video in videos:
        with Image.open(video.source.path) as animation:
            expected = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(animation)]
        assert len(expected) == 8 and np.array_equal(read_frames(video.source.path, "all"), expected)


def test_an_older_cache_redoes_only_the_videos_that_were_misread(job, monkeypatch):
    job.add("plain")
    for path in (EDITED, PREVIEWED):
        (job.videos / path.name).write_bytes(path.read_bytes())
    with monkeypatch.context() as patch:
        patch.setattr("vidcap.pipelines.sources.content.has_edits_or_tracks", lambda path: False)
        job.extract("--workers", 1)
    manifest, done = Manifest(Cache(job.cache)), len(job.decodes)
    manifest.record("videos", {id_: replace(each, hash_version=1) for id_, each in manifest.videos.items()})
    assert job.extract("--workers", 1).status == 0
    assert sorted(job.decodes[done:]) == [EDITED.stem, PREVIEWED.stem]
    assert "0 computed" in job.extract().out


def test_an_artifact_says_what_each_row_covers_and_whether_it_was_tone_mapped(job):
    def tag_as_hlg(stream):
        stream.codec_context.color_trc = 18

    write_numbered(hdr := job.folder / "hdr.mp4", 5, prepare=tag_as_hlg)
    call(main, hdr, EDITED, "--cache", job.cache, "--features", "resnet18", "--frames", 3, "--workers", 1)
    spans, mapped = {}, {}
    for path in job.artifacts():
        with h5py.File(path) as file:
            made = json.loads(file.attrs["provenance"])
            mapped[name := Path(made["source"]["path"]).name] = made["tone_mapped"]
            spans[name, made["name"]] = file["spans_seconds"][:]
    np.testing.assert_allclose(spans[EDITED.name, "resnet18"], [[0, 0.04], [0.96, 1], [1.96, 2]])
    assert mapped == {EDITED.name: False, "hdr.mp4": True}
