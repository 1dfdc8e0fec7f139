import gzip
import random
import subprocess
import sys

import numpy as np
import pytest

from support.toolkit import assert_same_scores, java_tokens, needs_java, toolkit_scores
from vidcap.artifacts import InputError
from vidcap.captioners.metrics import CiderD, meteor, ngrams, paraphrases, score
from vidcap.parsing.captions import read_captions

PREDICTIONS = {
    "a": "A guy is slicing up an onion (quickly).",
    "b": "The U.S. flag isn't waving ||| at all",
    "c": "Add 1 1/2 cups of café-au-lait",
    "d": "...",
    "e": "a lot of kids take part in a TV show",
}
REFERENCES = {
    "a": ["A man cuts an onion.", "Someone's chopping onions (fast)!"],
    "b": ["The United States flag does not move", "an American flag", "!"],
    "c": ["She adds 1 1/2 cups of café au lait"],
    "d": ["a dog runs"],
    "e": ["Many children participate in a television programme"],
}


@pytest.mark.parametrize("seed", range(40))
def test_scores_equal_the_toolkits_on_random_sentences(seed):
    rng = random.Random(seed)
    words = ["a", "man", "dog", "runs", "is", "the"][: rng.randint(2, 6)]

    def sentence(extra=()):
        return " ".join(rng.choices([*words, *extra], k=rng.choice([0, 1, 2, 3, 5, 8, 70])))

    references = {str(i): [sentence() for _ in range(rng.randint(1, 4))] for i in range(rng.randint(1, 8))}
    references["0"].append("a man")  # the toolkit fails if no reference has a word
    predictions = {id_: sentence(["new", "unseen"]) for id_ in references}
    ours = score(predictions, references, meteor=False)
    assert_same_scores(ours, toolkit_scores({id_: [text] for id_, text in predictions.items()}, references))
    prepared = CiderD(references)
    prepared.score(dict.fromkeys(references, "words that must leave no trace"))
    assert prepared.score(predictions) == pytest.approx(ours.corpus["CIDEr"], abs=1e-12)


def toolkit_on(predictions, references, **options):
    ours = java_tokens({id_: [predictions[id_]] for id_ in references})
    return toolkit_scores(ours, java_tokens(references), **options)


@needs_java
def test_scores_equal_the_toolkits_on_raw_text():
    assert_same_scores(score(PREDICTIONS, REFERENCES, meteor=False), toolkit_on(PREDICTIONS, REFERENCES))


@needs_java
def test_meteor_survives_line_breaks_and_a_decimal_comma(monkeypatch):
    monkeypatch.setenv("_JAVA_OPTIONS", "-Duser.language=de -Duser.country=DE")
    predictions = {"a": "a red\ndog\rruns\u2028home", "b": '<a b="|||"> cats', "c": "take part"}
    references = {"a": ["a red dog runs home"], "b": ["birds\n|||\nsing"], "c": ["participate"]}
    scores = score(predictions, references)
    assert scores.videos["a"]["METEOR"] == pytest.approx(1)
    assert scores.videos["b"]["METEOR"] < 0.2 < scores.videos["c"]["METEOR"]  # by paraphrases alone
    assert "meteor:1.5" in scores.signature


@needs_java
@pytest.mark.accept
def test_every_score_of_real_and_odd_captions_equals_the_toolkits(data):
    captions = read_captions([data / "msvd/video_corpus_val_split.csv"]).captions
    predictions = {id_: texts[0] for id_, texts in captions.items()} | PREDICTIONS
    references = {id_: texts[1:] for id_, texts in captions.items()} | REFERENCES
    assert_same_scores(score(predictions, references), toolkit_on(predictions, references, meteor=True))


def test_only_usable_paraphrases_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(paraphrases, "_BLOCK_BYTES", 7)
    kept = b"0.1\nthe us\nthe 5 states\n0.3\nstates\nus ,\n"
    (tmp_path / "all.gz").write_bytes(gzip.compress(b"0.2\nus\namerica\n" + kept + b"0.4\ncat\nus\n"))
    runs = paraphrases.possible_runs(["the", "u.s.-states"])
    paraphrases.write_usable(tmp_path / "all.gz", runs, tmp_path / "few.gz")
    assert gzip.decompress((tmp_path / "few.gz").read_bytes()) == kept


def test_without_java_meteor_is_left_out_with_a_note(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    scores = score(PREDICTIONS, REFERENCES)
    assert "METEOR" not in scores.corpus and "meteor:no" in scores.signature
    assert any("METEOR is left out" in note and "Java" in note for note in scores.notes)


def test_a_broken_java_is_reported_and_the_other_scores_stand(monkeypatch, tmp_path):
    (tmp_path / "java").write_text("#!/bin/sh\necho 'Unable to locate a Java Runtime' >&2\nexit 1\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(meteor, "write_usable", lambda *_: None)
    scores = score(PREDICTIONS, REFERENCES)
    assert scores.corpus == score(PREDICTIONS, REFERENCES, meteor=False).corpus
    assert any("Unable to locate a Java Runtime" in note for note in scores.notes)


def test_a_line_break_shifts_no_later_caption():
    references = {"a": ["a dog\rruns"], "b": ["a cat\u2028sleeps"], "c": ["birds sing"]}
    scores = score({"a": "a dog runs", "b": "a cat sleeps", "c": "birds\nsing"}, references, meteor=False)
    assert [video["ROUGE_L"] for video in scores.videos.values()] == [1, 1, 1]


def test_one_video_is_warned_about():
    scores = score({"a": "a dog"}, {"a": ["a dog"]}, meteor=False)
    assert scores.corpus["CIDEr"] == 0 and "always 0" in scores.notes[0]


def test_references_without_words_score_zero():
    assert score({"a": "a dog"}, {"a": ["!"]}, meteor=False).corpus["Bleu_1"] < 1e-9


@pytest.mark.parametrize(
    ("predictions", "references", "cause"),
    [
        ({"a": "x"}, {"a": ["x"], "b": ["y"]}, 'no prediction for "b"'),
        ({"a": "x", "b": "y"}, {"a": ["x"]}, 'no references for "b"'),
        ({"a": "x"}, {"a": "not a list"}, "list of references"),
        ({}, {}, "no references"),
    ],
)
def test_sides_must_agree(predictions, references, cause):
    with pytest.raises(InputError, match=cause):
        score(predictions, references, meteor=False)


def test_the_signature_follows_the_references_and_not_their_order_or_ids():
    def signature(references):
        return score(dict.fromkeys(references, "x"), references, meteor=False).signature

    original = signature({"a": ["A dog.", "a pup"], "b": ["a cat"]})
    assert signature({"2": ["a cat"], "1": ["a pup", "a dog"]}) == original
    assert signature({"a": ["a dog"], "b": ["a pup", "a cat"]}) != original


@pytest.mark.parametrize("scale", [1, 2**58])
def test_keys_of_any_size_sort_stably(scale):
    keys = np.random.default_rng(0).integers(0, 9, 500) * scale
    assert ngrams._stable_order(keys).tolist() == sorted(range(500), key=keys.__getitem__)


def test_scoring_imports_nothing_heavy():
    code = "import sys; from vidcap.pipelines import evaluate;"
    code += "print({'torch', 'h5py', 'openpyxl'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
