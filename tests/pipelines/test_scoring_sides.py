"""Which columns are scored against which. In every case the right scores are the same."""

import json
import re
from pathlib import Path

import pytest

from support.jobs import call
from vidcap.pipelines import evaluate
from vidcap.pipelines.commands.evaluate import main

RIGHT = [21.6, 255.1]


def run(predictions, references, *more):
    result = call(main, predictions, "--references", references, "--no-meteor", "--json", *more)
    result.scores = result.out and [
        round(100 * json.loads(result.out)[key], 1) for key in ("Bleu_4", "CIDEr")
    ]
    return result


def test_a_copy_of_the_references_is_never_taken_for_the_predictions(case):
    case("pred-gt-column")
    assert run("plain.json", "refs.csv").scores == run("pred_caption.json", "refs.csv").scores == RIGHT
    Path("odd.json").write_text(Path("pred_caption.json").read_text().replace("pred_caption", "ours"))
    refused = run("odd.json", "refs.csv")
    assert refused.status == 2 and "--prediction-column" in refused.err and '"ours"' in refused.err
    assert run("odd.json", "refs.csv", "--prediction-column", "ours").scores == RIGHT


def test_one_column_never_serves_both_sides(case):
    case("eval-same-file-unknown-refs")
    for more in ([], ["--prediction-column", "answer", "--caption-column", "answer"]):
        refused = run("out.csv", "out.csv", *more)
        assert refused.status == 2 and "--caption-column" in refused.err
    assert run("out.csv", "out.csv", "--caption-column", "answer").scores == RIGHT


def test_an_errors_advice_works(case):
    case("eval-id-column-both-sides")
    id_flag, caption_flag = re.findall(r"--[\w-]+", run("out.txt", "refs.json").err)
    for flag in (caption_flag, "--caption-column"):
        assert run("out.txt", "refs.json", id_flag, 1, flag, 2).scores == RIGHT


@pytest.mark.parametrize("number", ["", "2"])
def test_lines_without_ids_are_refused(case, number):
    case("pred-no-ids")
    refused = run(f"hyp{number}.txt", f"ref{number}.txt")
    assert refused.status == 2 and "video's id" in refused.err


def test_special_tokens_are_warned_of(case):
    case("pred-special-tokens")
    result = run("pred.json", "refs.csv")
    assert result.status == 0 and '"<end>", "<start>"' in result.err and result.scores < RIGHT


def test_text_without_spaces_is_warned_of_and_can_be_cut_by_character(case):
    case("vatex-chinese")
    arguments = "pred.json", "vatex.json", "--caption-column", "chCap"
    assert "--by-character" in run(*arguments).err
    cut = run(*arguments, "--by-character")
    assert cut.scores == run("pred_spaced.json", "refs_spaced.json").scores and cut.scores[0] == 88.0
    assert "--by-character" not in cut.err


def test_each_side_says_how_it_was_read(case):
    case("pred-gt-column")
    said = run("pred_caption.json", "refs.csv").err
    assert 'ids from "video_id"; captions from "pred_caption"; passed over "caption"' in said
    assert "refs.csv: read as a table" in said


@pytest.mark.parametrize(("alike", "flagged"), [(6, True), (5, False)])
def test_one_caption_for_most_videos_is_flagged(alike, flagged):
    predictions = {str(n): "a man talks" if n < alike else f"a dog {n}" for n in range(10)}
    notes = evaluate(predictions, {id_: ["a dog runs"] for id_ in predictions}, meteor=False).notes
    assert any("same caption" in each for each in notes) == flagged
