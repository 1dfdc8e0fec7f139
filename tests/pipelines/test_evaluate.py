import csv
import json

import openpyxl
import pytest

from support.toolkit import needs_java
from vidcap.artifacts import InputError
from vidcap.captioners.metrics import score
from vidcap.parsing.captions import read_captions
from vidcap.pipelines.commands.evaluate import main
from vidcap.pipelines.evaluation.api import evaluate

PREDICTIONS = {"a": "a dog runs", "b": "a cat eats"}
REFERENCES = {"a": ["a dog runs home", "a pup"], "b": ["a cat sits"]}
TABLE = "id,caption,split\na,a dog runs home,test\na,a pup,test\nb,a cat sits,test\nc,a bird,train\n"
EXPECTED = score(PREDICTIONS, REFERENCES, meteor=False).corpus
SCN = {"Bleu_1": 0.80975610, "Bleu_4": 0.51095661, "ROUGE_L": 0.70553672, "CIDEr": 0.77673055}


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(predictions, references, *flags):
        for name, content in (("ours", predictions), ("theirs", references)):
            (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        status = main(["ours", "--no-meteor", "--references", "theirs", *flags])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in flags and not status else out, err

    return command


@pytest.mark.parametrize(
    "predictions",
    [
        PREDICTIONS,
        "b.avi,a cat eats\na.avi,a dog runs\n",
        [{"image_id": f"x/{i}", "caption": t} for i, t in PREDICTIONS.items()],
    ],
)
def test_json_has_cocos_keys_at_its_top(command, predictions):
    status, result, _ = command(predictions, REFERENCES, "--json", "--strict")
    assert status == 0 and {key: result[key] for key in EXPECTED} == EXPECTED
    assert len(result["videos"]) == 2 and result["signature"].startswith("videos:2|refs:3|")


def test_the_table_shows_hundredths_and_each_video(command):
    _, out, _ = command(PREDICTIONS, REFERENCES, "--per-video")
    head, first, _, total, signature = out.splitlines()
    assert head.split()[-1] == "CIDEr-D" and total.split()[-1] == f"{100 * EXPECTED['CIDEr']:.1f}"
    assert first.endswith("a dog runs") and signature.startswith("signature: ")


def test_a_subset_is_named_everywhere_or_refused(command):
    predictions = PREDICTIONS | {"z": "a fish"}
    status, result, err = command(predictions, TABLE, "--json")
    assert (status, result["without_references"], result["without_predictions"]) == (0, ["z"], ["c"])
    assert result["CIDEr"] == EXPECTED["CIDEr"] and result["signature"].endswith("subset:2of3")
    assert '"z"' in err and '"c"' in err and "--split test" in err
    assert "2 of 3 videos" in command(predictions, TABLE)[1]
    status, out, err = command(predictions, TABLE, "--strict")
    assert (status, out) == (2, "") and '"z"' in err and '"c"' in err


@pytest.mark.parametrize("split", ["test", "val=ours"])
def test_a_split_of_the_references_is_a_whole(command, split):
    status, result, _ = command(PREDICTIONS, TABLE, "--json", "--strict", "--split", split)
    assert status == 0 and result["CIDEr"] == EXPECTED["CIDEr"] and "subset" not in result["signature"]


def test_faulty_splits_do_not_matter_unless_one_is_asked_for(command):
    table = TABLE.replace("train", "fold 1")
    assert command(PREDICTIONS, table)[0] == 0
    assert command(PREDICTIONS, table, "--split", "test")[0] == 2


def test_an_empty_prediction_is_scored(command):
    _, result, err = command({"a": "a dog runs", "b": ""}, REFERENCES, "--json", "--strict")
    assert result["videos"]["b"]["ROUGE_L"] == 0 and 'no words: "b"' in err


def test_one_table_can_hold_both_sides(command):
    table = "id,reference,prediction,mine\na,a dog,a cat,a dog\n"
    assert command(table, table, "--json")[1]["ROUGE_L"] == pytest.approx(0.5)
    assert command(table, table, "--json", "--prediction-column", "mine")[1]["ROUGE_L"] == 1


def test_cocos_numbers_match_its_file_names_on_either_side(command):
    coco = {"images": [{"id": 7, "file_name": "a.mp4"}], "annotations": [{"image_id": 7, "caption": "a dog"}]}
    for other in ([{"image_id": 7, "caption": "a dog"}], {"a": "a dog"}):
        assert command(other, coco, "--json", "--strict")[1]["ROUGE_L"] == 1
        assert command(coco, other, "--json", "--strict")[1]["ROUGE_L"] == 1


@pytest.mark.parametrize(
    ("predictions", "flags", "cause"),
    [
        ({"vid1": "x"}, [], '"vid1", the references "a" and 1 more. For MSVD'),
        (REFERENCES, [], 'several captions for 1 video: "a"'),
        ({"a.avi": "x", "a.mp4": "y"}, [], 'both for "a"'),
        (PREDICTIONS, ["--split", "test"], "no reference is in the test split"),
        (PREDICTIONS, ["--caption-column", "x"], 'no column "x"'),
        (PREDICTIONS, ["--prediction-column", "x"], 'no column "x"'),
        (PREDICTIONS, ["--references", "absent"], "absent: cannot be read"),
        (PREDICTIONS, ["--per-video", "nowhere/t.csv"], "no folder"),
        (PREDICTIONS, ["--per-video", "t.doc"], "must end in"),
    ],
)
def test_unusable_input_exits_with_2(command, predictions, flags, cause):
    status, out, err = command(predictions, REFERENCES, *flags)
    assert (status, out) == (2, "") and cause in err


def test_the_table_never_overwrites_an_input(command, tmp_path):
    (tmp_path / "more.csv").write_text(TABLE)
    assert command(PREDICTIONS, REFERENCES, "--references", "more.csv", "--per-video", "more.csv")[0] == 2
    assert (tmp_path / "more.csv").read_text() == TABLE


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_formulas_stay_text_and_read_back(command, tmp_path, name):
    predictions = {"-4w_5": "=SUM(A1)", "007": "@x; +1", "+b": "<script>é", "c": "'=quoted"}
    assert command(predictions, dict.fromkeys(predictions, "a dog"), "--per-video", name)[0] == 0
    if name.endswith("xlsx"):
        rows = list(openpyxl.load_workbook(tmp_path / name).active.iter_rows(min_row=2))
        assert [[cell.data_type for cell in row[:3]] for row in rows] == [["s", "s", "n"]] * 4
        assert {row[0].value: row[1].value for row in rows} == predictions
    else:
        with (tmp_path / name).open(encoding="utf-8-sig") as file:
            cells = [
                cell for row in csv.reader(file, delimiter="\t" if "tsv" in name else ",") for cell in row
            ]
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert read_captions([tmp_path / name]).captions == {id_: [text] for id_, text in predictions.items()}


def test_a_caption_cannot_drive_the_terminal(command):
    _, out, _ = command({"a": "a \x1b[2J dog\ud800"}, {"a": "a dog"}, "--per-video")
    assert "\\x1b[2J dog\\ud800" in out


def test_the_python_twin_takes_mappings_and_raises():
    assert evaluate(PREDICTIONS, REFERENCES, meteor=False).corpus == EXPECTED
    with pytest.raises(InputError, match="must be text"):
        evaluate({"a": None}, REFERENCES)


def test_scns_published_scores(data):
    references = [data / "msvd/sents_test_lc_nopunc.txt", data / "msvd/youtube_mapping.txt"]
    corpus = evaluate(data / "msvd/scn_test_predictions.json", references, meteor=False, strict=True).corpus
    assert {key: corpus[key] for key in SCN} == pytest.approx(SCN, abs=1e-8)


@needs_java
@pytest.mark.accept
def test_scns_published_meteor(data):
    result = evaluate(data / "msvd/scn_test_predictions.json", data / "msvd/sents_test_lc_nopunc.txt")
    assert result.corpus["METEOR"] == pytest.approx(0.33540943, abs=1e-8)
