import math

import numpy as np
import pytest

from vidcap.artifacts import InputError
from vidcap.extractors.video.settings import DecodeSettings, Sampling
from vidcap.pipelines.config import load_config
from vidcap.pipelines.console import printable, progress, speaking_to_stderr
from vidcap.pipelines.extraction.request import read_sampling

TEXT = "# réglages\n\n[decode]\npixel_aspect = false\nmax_seconds = 60\n"


def load(tmp_path, data):
    (tmp_path / "s.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_config(tmp_path / "s.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("heading", ["[decode]", "[Decode]"])
def test_however_it_was_saved(tmp_path, encoding, ending, heading):
    config = load(tmp_path, TEXT.replace("\n", ending).replace("[decode]", heading).encode(encoding))
    assert config.section("decode", DecodeSettings) == DecodeSettings(pixel_aspect=False, max_seconds=60.0)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("\n[decoder]\n", 'line 2: unknown section .* "decode"'),
        ("max_seconds = 1\n", "line 1: .* must stand under a section"),
        ("[decode]\n\nmax_second = 1\n", 'line 3: .*Did you mean "max_seconds"'),
        ('[decode]\nmax_pixels = "many"\n', "line 2: .*must be a whole number"),
        ("[decode]\nmax_pixels = true\n", "line 2: .*must be a whole number"),
        ("[decode]\ntone_map = true\nmax_seconds = -1\n", "line 3: .decode. max_seconds must be above 0"),
        ("[decode]\nmax_seconds = 1,5\n", "line 2: not valid TOML"),
        ("[decode]\nmax_seconds = 1\nMAX_SECONDS = 2\n", "given twice"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, text).section("decode", DecodeSettings)


def test_a_flag_wins_over_the_file_and_the_file_over_defaults():
    config = load_config({"decode": {"max_seconds": 1, "max_pixels": 2}, "sampling": {"fps": 2}})
    defaults = {"max_pixels": 9, "tone_map": False}
    settings = config.section("decode", DecodeSettings, defaults, max_seconds=3, decoder=None)
    assert settings == DecodeSettings(max_seconds=3, max_pixels=2, tone_map=False)
    assert read_sampling(config, 10, None) == Sampling(frames=10)


def test_progress_in_a_log_is_plain_lines_with_rate_and_time_left(capsys):
    with speaking_to_stderr(), progress("Counting", 2, "sheep") as advance:
        advance(1), advance(1)
    line = capsys.readouterr().err
    assert line.startswith("Counting: 2/2 sheep, ") and line.endswith("/s, 0:00:00 left\n")


def test_a_users_text_cannot_drive_the_terminal():
    assert printable("a\x1b[2J\rb\udcff é") == "a\\x1b[2J\\rb\\udcff é"


def test_text_pasted_from_a_page(tmp_path):
    config = load(tmp_path, "[decode]\ndecoder\u00a0= “decord”\n")
    assert config.section("decode", DecodeSettings).decoder == "decord"


def test_numbers_take_the_settings_type_and_only_a_limit_may_be_infinite(tmp_path):
    settings = load(tmp_path, "[decode]\nmax_seconds = inf\nfolder_fps = 30").section(
        "decode", DecodeSettings
    )
    assert (settings.max_seconds, repr(settings.folder_fps)) == (math.inf, "30.0")
    assert DecodeSettings(max_pixels=np.int64(9), tone_map=0) == DecodeSettings(max_pixels=9, tone_map=False)
    for text in ("folder_fps = inf", "folder_fps = nan", "max_seconds = nan", "max_seconds = 2024-01-01"):
        with pytest.raises(InputError, match=f"line 2: .*{text.split()[0]} must be"):
            load(tmp_path, f"[decode]\n{text}").section("decode", DecodeSettings)
