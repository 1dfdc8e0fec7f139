"""The layouts in which data sets are published today, from files to what a training would read."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.jobs import call, vidcap_cache
from support.toy_corpus import small
from support.videos import write_numbered
from vidcap.artifacts import InputError
from vidcap.parsing.captions import CaptionOptions, read_captions
from vidcap.parsing.tokenizers import WordTokenizer
from vidcap.pipelines import caption, open_dataset, train
from vidcap.pipelines.commands.extract import main

SIDECARS = {
    "00000": ["Wind moves tall grass in a field."],
    "00001": ["A kettle boils on a stove."],
    "00002": ["The children build a sand castle."],
    "00003": ["A bus stops in the snow."],
}
SRT = "1\n00:00:00,000 --> 00:00:01,000\n<i>a dog</i>\nruns\n\n2\n00:00:01,000 --> 00:00:02,500\nit & I\n"
VTT = "WEBVTT\n\nNOTE x\n\n0:00.0 --> 0:01.0 line:0\n<v A>a dog runs\n\nb\n0:01.0 --> 0:02.5\nit &amp; I"
PANDA = "\"[['0:00:00.000', '0:00:01.000'], ['0:00:01.000', '0:00:02.500']]\",\"['a dog runs', 'it & I']\""


@pytest.fixture
def extract(job):
    def extract(*arguments):
        result = call(main, *arguments, "--cache", "cache", "--features", "resnet18", "--workers", 1)
        assert result.status == 0, result.err
        return result

    return extract


def captions():
    return {id_: example.captions for id_, example in open_dataset("cache").items()}


@pytest.mark.parametrize("pattern", ["clips", "clips/*.txt", "clips/*.json"])
def test_a_file_beside_each_video(case, extract, pattern):
    case("sidecar-txt")
    assert "a file beside each video" in extract("clips", "--captions", *Path().glob(pattern)).err
    assert captions() == SIDECARS


@pytest.mark.parametrize("given", [["data"], ["data/test/metadata.jsonl", "data/train/metadata.jsonl"]])
def test_video_folders_give_their_splits_even_where_files_share_names(case, extract, given):
    case("videofolder-splits")
    Path("data/test/b0.mp4").rename("data/test/a0.mp4")
    (listing := Path("data/test/metadata.jsonl")).write_text(listing.read_text().replace("b0", "a0"))
    extract("data", "--captions", *given)
    dataset = open_dataset("cache")
    assert [id_ for id_ in dataset if dataset[id_].split == "test"] == [
        f"test/{n}" for n in ("a0", "b1", "b2", "b3")
    ]
    assert dataset["test/a0"].captions == ["a train crosses a long bridge"]
    assert dataset["train/a0"].captions == ["a dog runs across a wet lawn"]


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_shards_are_read_in_place(case, extract, kind):
    case("webdataset-tar")
    with tarfile.open("shards/00000.tar") as tar:
        tar.extractall("plain", filter="data")
    if kind == "zip":
        Path("shards/00000.tar").unlink()
        with zipfile.ZipFile("shards/0.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in Path("plain").iterdir():
                archive.write(path, path.name)
    extract("shards")
    assert captions() == SIDECARS and "0 computed" in extract("shards").out
    features = {id_: each.features.tolist() for id_, each in open_dataset("cache").items()}
    shutil.rmtree("cache")
    extract("plain")
    assert features == {id_: each.features.tolist() for id_, each in open_dataset("cache").items()}


def test_conversations_give_the_models_turns(case):
    case("llava-conversations")
    found = read_captions("data.json").captions
    assert len(found) == 3 and found["video0.mp4"] == ["a dog runs across a wet lawn"]
    turns = [{"role": "user", "content": "Describe."}, {"role": "assistant", "content": [{"text": "a cat"}]}]
    Path("chat.jsonl").write_text(json.dumps({"messages": turns, "videos": ["a.mp4"]}))
    assert read_captions("chat.jsonl").captions == {"a.mp4": ["a cat"]}


def test_parquet(case):
    from pyarrow.parquet import read_table

    case("parquet")
    rows = [list(row.values()) for row in read_table("metadata.parquet").to_pylist()]
    assert read_captions("metadata.parquet").captions == {row[0]: [row[1]] for row in rows} and len(rows) == 2


@pytest.mark.parametrize("name", ["captions.json", "second.json"])
def test_a_layout_is_judged_by_all_its_records(case, name):
    case("json-first-record-no-caption")
    with pytest.raises(InputError, match='this record has no "caption"'):
        read_captions(name)


@pytest.mark.parametrize(
    ("name", "file", "prefix"),
    [
        ("dense-activitynet", "train.json", "v_clip"),
        ("youcook2", "youcookii_annotations_trainval.json", "cook"),
    ],
)
def test_timed_sentences_become_clips_or_get_a_note(case, extract, name, file, prefix):
    case(name)
    for number in range(2):
        write_numbered(Path(f"videos/{prefix}00{number}.mp4"), 75, first=number)
    assert "add --segments" in extract("videos", "--captions", file).err
    assert list(map(len, captions().values())) == [3, 3]
    shutil.rmtree("cache")
    assert "add --segments" not in extract("videos", "--captions", file, "--segments").err
    dataset = open_dataset("cache")
    assert [(each.start_seconds or 0, each.end_seconds) for each in dataset.values()] == [
        (0, 1),
        (1, 2),
        (2, 3),
    ] * 2
    assert dataset[f"{prefix}000@1.000-2.000"].captions == ["a woman slices a red onion"]
    assert len({(id_.partition("@")[0], each.split) for id_, each in dataset.items()}) == 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.en.srt", SRT),
        ("a.vtt", VTT),
        ("panda.csv", f"videoID,timestamp,caption\na,{PANDA}"),
        ("rows.csv", "id,start,end,caption\na,0,1,a dog runs\na,0:01,2.5,it & I"),
        ("sta.txt", "a 0.0 1.0##a dog runs\na 1.0 2.5##it & I"),
    ],
    ids=["srt", "vtt", "panda", "table", "lines"],
)
def test_other_forms_of_times(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    timed = read_captions(tmp_path / name, CaptionOptions(timed=True)).timed
    assert timed == {"a": [((0, 1), "a dog runs"), ((1, 2.5), "it & I")]}


def test_text_without_spaces_trains_by_character(case, caplog):
    case("vatex-chinese")
    assert vidcap_cache("import", "cache", "feats.npz", "--name", "f").status == 0
    assert call(main, "--cache", "cache", "--captions", "vatex.json", "--caption-column", "chCap").status == 0
    train("cache", out="whole", epochs=1, config=small(), meteor=False)
    assert "by_character" in caplog.text
    train("cache", out="run", config=small(train={"by_character": True, "patience": 0}), meteor=False)
    assert {len(each) for each in json.loads(Path("run/vocabulary.json").read_text())} == {1}
    said = caption("run", cache="cache").captions.values()
    assert all(" " not in text for text in said) and max(map(len, said)) > 3


def test_words_that_the_metrics_keep_whole_can_be_written():
    texts = [
        "a man in a T-shirt",
        "a 3.5 m t-shirt and/or hat",
        "a red-hot pan",
        "red hot soup",
        "a red hot day",
    ]
    tokenizer = WordTokenizer.from_json(WordTokenizer.fit(texts, None).to_json())
    written = [tokenizer.decode(tokenizer.encode(text)) for text in texts]
    assert written == ["a man in a t-shirt", texts[1], "a red hot pan", *texts[3:]]
