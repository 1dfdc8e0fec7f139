"""Colour charts are encoded here from the ITU's formulas, so that no library checks itself."""

import av
import numpy as np
import pytest

from support.videos import collect
from vidcap.artifacts.errors import VideoError

MATRICES = {"bt601": (6, 0.299, 0.114), "bt709": (1, 0.2126, 0.0722), "bt2020": (9, 0.2627, 0.0593)}
PQ, HLG = 16, 18
# A grey ramp, skin, sky, foliage, and strong primaries and secondaries.
CHART = np.array(
    [
        *[(level,) * 3 for level in (0, 24, 64, 128, 180, 230)],
        *[(200, 150, 130), (115, 80, 65), (100, 125, 160), (85, 110, 65)],
        *[(220, 30, 30), (30, 220, 30), (30, 30, 220), (220, 220, 30), (30, 220, 220), (220, 30, 220)],
    ]
)
BT709_TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def write_chart(path, signal, matrix, *, bits=8, full=False, transfer=None, tagged=True, size=(16, 16)):
    """signal: (patches, 3) R'G'B' from 0 to 1, written side by side without loss."""
    tag, kr, kb = MATRICES[matrix]
    luma = signal @ [kr, 1 - kr - kb, kb]
    chroma = [(signal[:, 2] - luma) / (2 - 2 * kb), (signal[:, 0] - luma) / (2 - 2 * kr)]
    step, top = 2 ** (bits - 8), 2**bits - 1
    codes = [luma * top if full else (16 + 219 * luma) * step]
    codes += [128 * step + part * (top if full else 224 * step) for part in chroma]
    frame = av.VideoFrame(size[0] * len(signal), size[1], "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, values in zip(frame.planes, codes, strict=True):
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(plane.height, -1)
        rows[:, : plane.width] = np.repeat(values.round().clip(0, top), plane.width // len(signal))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"qp": "1", "preset": "ultrafast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, frame.format.name
        for target in (frame, encoder) if tagged else ():
            target.colorspace, target.color_range = tag, 2 if full else 1
            if transfer:
                target.color_trc, target.color_primaries = transfer, 9
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def read_chart(path, patches, **settings):
    frame = collect(path, **settings).kept[0].astype(int)
    width = frame.shape[1] // patches
    return frame[len(frame) // 2, width // 2 :: width]


def hdr_signal(nits, transfer):
    """BT.2100: display light in BT.2020 primaries to PQ, or to HLG for a 1000 cd/m² display."""
    if transfer == PQ:
        power = (nits / 10000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    luminance = np.maximum(nits @ [0.2627, 0.6780, 0.0593], 1e-9)[:, None] / 1000
    scene = nits / 1000 * luminance ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def write_hdr_twin(path, transfer):
    """The chart placed in HDR as BT.2408 says: displayed at gamma 2.4, with white at 203 cd/m²."""
    nits = 203 * (CHART / 255) ** 2.4 @ BT709_TO_BT2020.T
    return write_chart(path, hdr_signal(nits, transfer), "bt2020", bits=10, transfer=transfer)


@pytest.mark.parametrize("bits", [8, 10])
@pytest.mark.parametrize("full", [False, True], ids=["limited", "full"])
@pytest.mark.parametrize("matrix", MATRICES)
def test_the_tagged_matrix_and_range_are_used(tmp_path, matrix, full, bits, decoder):
    path = write_chart(tmp_path / "chart.mp4", CHART / 255, matrix, bits=bits, full=full)
    assert np.abs(read_chart(path, len(CHART), decoder=decoder) - CHART).max() <= 4


def test_untagged_video_is_bt601_at_any_size_as_in_ffmpeg_and_opencv(tmp_path):
    path = write_chart(tmp_path / "chart.mp4", CHART / 255, "bt601", tagged=False, size=(80, 720))
    assert np.abs(read_chart(path, len(CHART)) - CHART).max() <= 4


@pytest.mark.parametrize("transfer", [PQ, HLG], ids=["PQ", "HLG"])
def test_an_hdr_chart_comes_out_like_its_sdr_twin(tmp_path, transfer):
    twin = read_chart(write_chart(tmp_path / "sdr.mp4", CHART / 255, "bt709"), len(CHART))
    path = write_hdr_twin(tmp_path / "hdr.mp4", transfer)
    mapped, raw = (np.abs(read_chart(path, len(CHART), tone_map=on) - twin) for on in (True, False))
    print(f"mapped: mean {mapped.mean():.1f}, worst {mapped.max()}; not: {raw.mean():.1f}, {raw.max()}")
    assert mapped.max() <= 8 and mapped.mean() < 2.5
    assert raw.mean() > 20


@pytest.mark.parametrize("transfer", [PQ, HLG], ids=["PQ", "HLG"])
def test_highlights_keep_their_order_and_hue(tmp_path, transfer):
    nits = np.array([*[(level,) * 3 for level in (150, 203, 300, 1000)], (800, 400, 100) @ BT709_TO_BT2020.T])
    path = write_chart(tmp_path / "hdr.mp4", hdr_signal(nits, transfer), "bt2020", bits=10, transfer=transfer)
    *greys, orange = read_chart(path, len(nits))
    levels = [grey[1] for grey in greys]
    assert levels == sorted(set(levels)) and levels[1] >= 243 and levels[-1] >= 253
    np.testing.assert_allclose((orange / orange[0]) ** 2.4, [1, 1 / 2, 1 / 8], atol=0.02)


@pytest.mark.parametrize("transfer", [PQ, HLG], ids=["PQ", "HLG"])
def test_hdr_is_mapped_or_refused(tmp_path, transfer, decoder):
    path = write_hdr_twin(tmp_path / "hdr.mov", transfer)
    if decoder == "decord":
        with pytest.raises(VideoError, match="cannot tone-map"):
            collect(path, decoder=decoder)
    else:
        assert np.abs(read_chart(path, len(CHART)) - CHART).max() <= 8
