"""What every command offers."""

import re
import shlex
import shutil
from importlib.metadata import version

import pytest

from support import surface
from support.jobs import call
from vidcap.pipelines import extract, open_dataset
from vidcap.pipelines.commands import evaluate

PARSERS = surface.parsers()


@pytest.mark.parametrize("command", PARSERS)
def test_version(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        PARSERS[command].parse_args(["--version"])
    assert capsys.readouterr().out == f"vidcap {version('vidcap')}\n"


@pytest.mark.parametrize("command", PARSERS)
def test_the_example_in_the_help_parses(command):
    example = PARSERS[command].format_help().partition("example:\n")[2].strip()
    assert example.startswith(command)
    PARSERS[command].parse_args(shlex.split(example.removeprefix(command)))


@pytest.mark.parametrize("command", sorted(PARSERS.keys() - {"vidcap-cache"}))
def test_the_order_in_the_usage_line_works_with_any_flag_of_several_values(command):
    parser = PARSERS[command]
    typed = re.sub(r"[\[\]]|\.\.\.", "", parser.format_usage().removeprefix(f"usage: {command}")).split()
    assert typed.pop() == "options"
    places = [each for each in parser._actions if not each.option_strings]
    for flag in (each for each in parser._actions if each.option_strings and each.nargs in ("+", "?")):
        parsed = parser.parse_args([*typed, flag.option_strings[0], "name=value"])
        assert all(each.metavar in str(getattr(parsed, each.dest)) for each in places)


def test_encoding_serves_captions_lists_and_predictions(job):
    job.add("кот.mp4")
    files = {"captions.csv": "id,caption\nкот,кот спит на диване\n", "list.txt": "videos/кот.mp4\n"}
    for name, text in files.items():
        (job.folder / name).write_text(text, "cp1251")
    captions = job.folder / "captions.csv"
    predictions = shutil.copy(captions, job.folder / "predictions.csv")
    assert "--encoding" in call(evaluate.main, predictions, "--references", captions).err
    scored = call(
        evaluate.main,
        predictions,
        "--references",
        captions,
        "--no-meteor",
        "--per-video",
        "--encoding",
        "cp1251",
    )
    assert "кот спит на диване" in scored.out
    extract(job.folder / "list.txt", job.cache, captions=captions, features="resnet18", encoding="cp1251")
    assert open_dataset(job.cache)["кот"].captions == ["кот спит на диване"]
