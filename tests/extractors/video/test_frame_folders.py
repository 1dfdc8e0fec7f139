import numpy as np
import pytest
from PIL import Image

from support.numbered import draw_frame, read_index
from support.videos import collect
from vidcap.artifacts.errors import VideoError
from vidcap.extractors import read_frames


def write_folder(folder, names):
    for index, name in enumerate(names):
        Image.fromarray(draw_frame(index, (64, 48))).save(folder / name)
    return folder


@pytest.mark.parametrize("pattern", ["{}.png", "img_{:05}.jpg", "Clip 7 ({}).JPEG", "v7.{}.bmp", "f{}.webp"])
def test_frames_come_in_natural_order(tmp_path, pattern):
    write_folder(tmp_path, [pattern.format(number) for number in range(1, 13)])
    (tmp_path / f"._{pattern.format(1)}").write_bytes(b"\0\5\26\7")
    write_folder(tmp_path, ["cover.jpg"])
    assert [read_index(frame) for frame in read_frames(tmp_path, 12)] == list(range(12))


def test_decimal_times_in_names_sort_as_numbers(tmp_path):
    write_folder(tmp_path, [f"t{time}.png" for time in (0.0, 0.04, 0.2, 0.25, 0.5, 1.0, 10.0)])
    assert collect(tmp_path, keep=read_index).kept == list(range(7))


def test_optical_flow_beside_the_frames_is_left_alone(tmp_path):
    write_folder(tmp_path, [f"flow_x_{number}.jpg" for number in (3, 2, 1)])
    write_folder(tmp_path, [f"img_{number}.jpg" for number in (1, 2, 3)])
    assert collect(tmp_path, keep=read_index).kept == [0, 1, 2]


def test_times_and_spans_go_by_folder_fps(tmp_path):
    write_folder(tmp_path, [f"{number}.png" for number in range(10)])
    stage = collect(tmp_path, 1, 3, keep=read_index, folder_fps=2)
    assert stage.kept == [2, 3, 4, 5]
    assert stage.timeline.times_seconds.tolist() == [0, 0.5, 1, 1.5] and stage.timeline.duration_seconds == 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp"])
def test_broken_pictures_are_left_out_and_reported(tmp_path, suffix):
    write_folder(tmp_path, [f"{number}.{suffix}" for number in range(5)])
    (tmp_path / f"0.{suffix}").write_bytes(b"")
    cut = tmp_path / f"3.{suffix}"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    stage = collect(tmp_path, keep=read_index)
    assert stage.kept == [1, 2, 4]
    assert stage.decoded.damage == f"2 of its 5 pictures cannot be read, first '0.{suffix}'"


def test_other_sizes_depths_and_turns_are_shown_like_the_first(tmp_path):
    write_folder(tmp_path, ["0.png"])
    Image.fromarray(draw_frame(1, (128, 96))).convert("RGBA").save(tmp_path / "1.png")
    Image.fromarray(draw_frame(2, (64, 48))[..., 1].astype(np.uint16) * 257).save(tmp_path / "2.png")
    exif = Image.Exif()
    exif[0x0112] = 6  # turn it clockwise to show it
    Image.fromarray(np.rot90(draw_frame(3, (64, 48)))).save(tmp_path / "3.jpg", exif=exif)
    stage = collect(tmp_path)
    assert [read_index(frame) for frame in stage.kept] == [0, 1, 2, 3]
    assert stage.kept[2][28, 52].tolist() == [128, 128, 128]


def test_refusals(tmp_path):
    with pytest.raises(VideoError, match="no numbered pictures"):
        collect(tmp_path)
    (tmp_path / "1.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0")
    with pytest.raises(VideoError, match="none of its 1 pictures"):
        collect(tmp_path)
    write_folder(tmp_path, ["1.jpg", "2.jpg"])
    with pytest.raises(VideoError, match="max_pixels"):
        collect(tmp_path, max_pixels=100)
    with pytest.raises(VideoError, match="max_seconds"):
        collect(tmp_path, max_seconds=0.05)
