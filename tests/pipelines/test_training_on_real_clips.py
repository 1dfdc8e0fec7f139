"""From the real clips to a scored TDConvED, by the commands and with every default."""

import json
import shutil
import subprocess

import pytest

from support.jobs import BIN

pytestmark = pytest.mark.accept

UNTUNED_CIDER = 0.15  # an untuned TDConvED scores from 0.15 to 0.23 on these 40 test clips


def test_real_clips(data, accept_dir, tmp_path):
    def command(name, *arguments):
        return subprocess.run([BIN / name, *arguments], cwd=data, check=True, stdout=subprocess.PIPE).stdout

    cache, run = accept_dir / "real-clips", tmp_path / "run"
    videos = "msvd/videos", "msrvtt/videos"
    command("vidcap-extract", *videos, "--captions", "clips.csv", "--features", "resnet50", "--cache", cache)
    print(command("vidcap-train", cache, "--model", "tdconved", "--out", run).decode())

    assert [len(ids) for ids in json.loads((run / "split.json").read_text()).values()] == [137, 20, 40]
    assert json.loads((run / "metrics.json").read_text())["test"]["CIDEr"] >= UNTUNED_CIDER
    predictions = json.loads((run / "predictions-test.json").read_text())
    captions = {each["image_id"]: each["caption"] for each in predictions}
    assert len(set(captions.values())) > 10

    copy = shutil.move(run, tmp_path / "copy")
    assert (
        json.loads(command("vidcap-caption", copy, "--cache", cache, "--split", "test", "--json"))
        == predictions
    )
    clips = [
        clip
        for folder in videos
        for clip in sorted(each for each in (data / folder).iterdir() if each.stem in captions)[:3]
    ]
    lines = command("vidcap-caption", copy, *clips).decode().splitlines()
    assert sorted(lines) == sorted(f"{clip.stem}\t{captions[clip.stem]}" for clip in clips)
    assert len(lines) == 6
