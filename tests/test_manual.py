"""The manual's references are held to the code."""

import re
import tomllib
from pathlib import Path

import pytest

from support import surface
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.settings import SELF_CRITICAL_DEFAULTS, SearchSettings, TrainSettings
from vidcap.extractors.video.settings import ShotSettings
from vidcap.pipelines import config
from vidcap.pipelines.stages.table import SECTIONS
from vidcap.pipelines.workers.settings import JobSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SETTINGS = (ROOT / "docs/settings.md").read_text()


def test_every_setting_stands_in_the_reference_with_its_default():
    kinds = SECTIONS | {
        "shots": ShotSettings,
        "job": JobSettings,
        "train": TrainSettings,
        "search": SearchSettings,
    }
    assert {*kinds, "model"} == set(config.SECTIONS)
    documented = {}
    for part in SETTINGS.split("\n### ")[1:]:
        section, model = re.match(r"`\[(\w+)\]`(?: of `(.+)`)?", part).groups()
        rows = re.findall(r"^\| `(\w+)` \| (?:`([^`]+)`|unset) \| .", part, re.MULTILINE)
        values = {name: tomllib.loads(f"x = {text}")["x"] if text else None for name, text in rows}
        documented[MODELS[model].settings_class if model else kinds[section]] = values
    expected = {*kinds.values(), *(spec.settings_class for spec in MODELS.values())}
    assert documented == {kind: vars(kind()) for kind in expected}


def test_so_do_the_defaults_that_models_change():
    documented = {}
    for names, values in re.findall(r"^\| (`.*) \| (`\w+ = .*) \|$", SETTINGS, re.MULTILINE):
        given = tomllib.loads("\n".join(re.findall("`(.*?)`", values)))
        documented |= dict.fromkeys(re.findall("`(.*?)`", names), given)
    usual = vars(TrainSettings()).items()
    changed = {
        name: dict(spec.training.items() - usual, **spec.search)
        for name, spec in MODELS.items()
        if spec.training
    }
    assert documented == changed | {"--self-critical": SELF_CRITICAL_DEFAULTS}


def test_every_public_name_and_flag_is_in_the_manual():
    api, manual = (ROOT / "docs/python.md").read_text(), "".join(page.read_text() for page in PAGES)
    assert not [
        name for name in surface.public_names() if not re.search(rf"[`.]{name.split('.')[-1]}\b", api)
    ]
    flags = {name.split()[-1] for name in surface.flags() if " --" in name} - {"--help"}
    assert not [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", manual)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
