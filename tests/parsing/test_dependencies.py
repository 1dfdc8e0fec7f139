import subprocess
import sys

import pytest

from support.transitions import replay
from vidcap.artifacts.errors import InputError
from vidcap.parsing.dependencies import ParseSettings, load_parser, pipeline_version
from vidcap.parsing.tokens import words
from vidcap.parsing.transitions import ROOT, oracle


@pytest.fixture(scope="module")
def parse():
    return load_parser(ParseSettings())


def test_the_real_model_finds_the_tree(parse):
    assert parse([words("A man is slicing an onion.")]) == [[1, 3, 3, ROOT, 5, 3]]


def test_unusual_captions_keep_their_tokens_and_get_one_tree(parse):
    captions = [
        "cat",
        "a red car",
        "A dog barks. A cat runs away! Then it rains. Nobody cares.",
        "the man's dog isn't gonna jump",
        "a cat 😀 plays 🎹",
        "猫がピアノを弾いている",
        "кошка играет на пианино",
        "قطة تعزف على البيانو",
        "a man runs and " * 60,
        "cat",
    ]
    sentences = [*map(words, captions), ["😀", "🎹"]]
    for sentence, heads in zip(sentences, parse(sentences), strict=True):
        assert len(heads) == len(sentence) and heads.count(ROOT) == 1
        assert replay(oracle(heads)) == heads
    assert parse([[]]) == [[]] and parse([]) == []


def test_a_missing_pipeline_names_the_command_that_installs_it():
    with pytest.raises(InputError, match="-m spacy download xx_absent_sm"):
        pipeline_version(ParseSettings("xx_absent_sm"))


def test_a_package_that_is_no_pipeline_is_refused():
    with pytest.raises(InputError, match="cannot load"):
        load_parser(ParseSettings("numpy"))


def test_a_saved_pipeline_without_a_parser_is_refused(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path)
    assert pipeline_version(ParseSettings(str(tmp_path))) == "0.0.0"
    with pytest.raises(InputError, match="no dependency parser"):
        load_parser(ParseSettings(str(tmp_path)))


def test_the_version_is_found_without_spacy():
    code = (
        "import sys; from vidcap.parsing.dependencies import *;"
        "assert pipeline_version(ParseSettings()) and 'spacy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
