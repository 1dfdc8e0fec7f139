"""The decoder's memory must not grow with a video's length."""

import json
import subprocess
import sys
from pathlib import Path

import av
import pytest

from support.videos import write_numbered

pytestmark = [pytest.mark.accept, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

MEASURE = """
import json, re, sys
from support.numbered import read_index
from support.videos import collect
from vidcap.extractors.video.settings import Sampling

path, decoder, sampling = sys.argv[1:]
# Reading the index costs more than decoding a small frame, so only some frames are checked.
seen = iter(range(10**9))
keep = lambda frame: read_index(frame) if next(seen) % 7 == 0 else None
stage = collect(path, choose=Sampling(**json.loads(sampling)).indices, keep=keep, decoder=decoder)
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
print(json.dumps([peak, stage.indices, stage.kept]))
"""


def repeat(source, target, times):
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        packets = [packet for packet in old.demux(video=0) if packet.size]
        for turn in range(times):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), turn * len(packets) * packet.duration
                copy.stream, copy.time_base, copy.duration = stream, packet.time_base, packet.duration
                copy.pts, copy.dts, copy.is_keyframe = (
                    packet.pts + shift,
                    packet.dts + shift,
                    packet.is_keyframe,
                )
                new.mux(copy)
    return target


def measure(path, period, decoder="pyav", **sampling):
    """The number of frames fed and the process's peak in MB. The video's frames count up to `period`."""
    command = [sys.executable, "-c", MEASURE, path, decoder, json.dumps(sampling)]
    peak, indices, shown = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert shown[::7] == [index % period for index in indices[::7]]
    print(f"{path.name}, {decoder}, {sampling}: {len(indices)} frames, {peak:.0f} MB")
    return len(indices), peak


@pytest.mark.parametrize(
    ("sampling", "rows"), [({"frames": 25}, 25), ({"fps": 2}, 7200), ({"frames": "all"}, 90_000)]
)
def test_an_hour(tmp_path, sampling, rows):
    short = write_numbered(tmp_path / "ten_seconds.mp4", 250)
    count, peak = measure(repeat(short, tmp_path / "hour.mp4", 360), 250, **sampling)
    assert count == rows
    assert peak < measure(short, 250, **sampling)[1] + 60  # its frames come to 800 MB


def test_4k(tmp_path, decoder):
    short = write_numbered(tmp_path / "short.mp4", 6, size=(3840, 2160), options={"preset": "ultrafast"})
    count, peak = measure(repeat(short, tmp_path / "4k.mp4", 15), 6, decoder, frames="all")
    assert count == 90 and peak < 1000  # its frames come to 2,200 MB
