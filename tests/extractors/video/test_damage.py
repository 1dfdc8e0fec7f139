"""However a file is cut or garbled, it gives frames and says what is wrong, or a `VideoError`."""

import random

import pytest

from support.numbered import read_index
from support.videos import ODD_VIDEOS, collect, copy_packets, write_numbered
from vidcap.artifacts.errors import VideoError
from vidcap.extractors.video.settings import Sampling

KINDS = {
    "front_index.mp4": {"muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "h264.mkv": {},
    "h264.avi": {},
    "h264.ts": {},
    "h264.flv": {},
    "wmv2.wmv": {"codec": "wmv2", "options": {"b": "2M"}},
}


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("damage") / request.param, 150, **KINDS[request.param])


def test_a_whole_file_is_not_called_damaged(whole):
    assert collect(whole).decoded.damage is None


@pytest.mark.parametrize("share", [0.45, 0.61, 0.77])
def test_a_cut_file_gives_only_true_frames(whole, share, tmp_path):
    raw = whole.read_bytes()
    cut = tmp_path / whole.name
    cut.write_bytes(raw[: int(len(raw) * share) | 1])
    stage = collect(cut, keep=read_index)
    assert "cut short" in stage.decoded.damage
    assert 10 < len(stage.kept) < 150
    # The B-frames just before the last frame may be lost, since they are stored after it.
    assert stage.kept[:-3] == list(range(len(stage.kept) - 3))
    assert stage.kept == sorted(set(stage.kept))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.avi"])
def test_a_download_that_ends_in_zeros(name, tmp_path):
    path = write_numbered(tmp_path / name, 150, muxer={"movflags": "faststart"} if "mp4" in name else {})
    raw = path.read_bytes()
    path.write_bytes(raw[: len(raw) * 3 // 5].ljust(len(raw), b"\0"))
    stage = collect(path, choose=Sampling(5).indices, keep=read_index)
    assert stage.decoded.damage
    assert 10 < stage.timeline.frame_count < 140 and stage.kept[0] == 0


def test_a_frame_that_cannot_be_decoded_is_left_out(tmp_path, decoder):
    def garble(number, packet):
        if number == 20:
            packet.update(b"\xff" * packet.size)
        return packet

    source = write_numbered(tmp_path / "source.mp4", 40, options={"g": "1"})
    path = copy_packets(source, tmp_path / "garbled.mp4", garble)
    if decoder == "decord":
        with pytest.raises(VideoError, match="decord cannot read it correctly"):
            collect(path, decoder=decoder)
        return
    stage = collect(path, keep=read_index)
    assert stage.kept == [*range(20), *range(21, 40)]
    assert stage.timeline.times_seconds[20] == pytest.approx(21 / 25)
    assert stage.decoded.damage == "1 of its frames is corrupt"


@pytest.mark.parametrize(
    "name",
    ["h264.mp4", "hevc.mp4", "vp9.webm", "h264_bframes.avi", "clock_restart.ts", "mpeg2.mpg", "h264.flv"],
)
def test_random_bytes_never_raise_anything_else(name, tmp_path):
    draw, raw, outcomes = random.Random(name), (ODD_VIDEOS / name).read_bytes(), []
    for _ in range(6):
        garbled = bytearray(raw)
        for _ in range(4):  # headers lie at either end
            place = draw.choice([draw.randrange(600), -draw.randrange(1, 1500), draw.randrange(len(raw))])
            garbled[place] = draw.randrange(256)
        (tmp_path / name).write_bytes(garbled)
        try:
            outcomes.append(len(collect(tmp_path / name, choose=Sampling(3).indices).kept))
        except VideoError:
            outcomes.append(0)
    assert max(outcomes) == 3
