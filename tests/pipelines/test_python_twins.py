"""What a program that calls vidcap is left with: its logging, its streams and its torch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

RELEASE = Path(__file__).parents[1] / "release/9fde4b9"
BACKBONE = f"{Path(__file__).parents[2]}/examples/own_backbone.py:MyBackbone"
WHOLE = f"""
import json, logging, torch
from vidcap.pipelines import caption, extract, train

logging.basicConfig(filename="log", level=logging.INFO, format="%(name)s %(levelname)s %(message)s")
torch.set_num_threads(64)
before = torch.get_num_threads(), torch.get_rng_state().tolist()
extract("{RELEASE}/videos", "cache", captions="{RELEASE}/captions.csv", features="{BACKBONE}", workers=1)
train("cache", out="run", epochs=1, config={{"model": {{"width": 4}}}}, meteor=False)
caption("run", cache="cache")
caption("run", "{RELEASE}/videos/clip0.mp4", features="{BACKBONE}")
print(json.dumps(before == (torch.get_num_threads(), torch.get_rng_state().tolist())))
"""


def python(script, folder):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=folder, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def test_all_that_they_say_goes_through_logging_and_torch_is_left_as_it_was(tmp_path):
    done = python(WHOLE, tmp_path)
    assert (json.loads(done.stdout), done.stderr) == (True, "")
    log = (tmp_path / "log").read_text()
    for line in (
        "INFO Extracting: 7/7",
        "WARNING Left out 1 video",
        "INFO Epoch 1/1: loss",
        "INFO Captioning: 1/1",
    ):
        assert f"vidcap {line}" in log


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("", "note\nwarning\n"),
        ("logging.getLogger('vidcap').setLevel('WARNING')", "warning\n"),
        ("logging.getLogger('vidcap').setLevel('ERROR')", ""),
        ("logging.getLogger().setLevel('ERROR')", ""),
        ("logging.disable()", ""),
        ("logging.getLogger('vidcap').addHandler(logging.NullHandler())", ""),
        ("logging.basicConfig()", "WARNING:vidcap:warning\n"),
    ],
)
def test_notes_go_to_standard_error_unless_logging_says_otherwise(tmp_path, setup, said):
    script = f"import logging\n{setup}\nfrom vidcap.pipelines.console import *\nnote('note'), warn('warning')"
    assert python(script, tmp_path).stderr == said
