import json
from collections import Counter

import pytest

from vidcap.artifacts import InputError
from vidcap.parsing.captions import read_captions
from vidcap.parsing.formats.columns import CaptionOptions

CAPTIONS = {"007": ["A dog runs", "It jumps"], "1E5": ["A cat sits"]}
PAIRS = [(id_, text) for id_, texts in CAPTIONS.items() for text in texts]
RECORDS = [{"video_id": id_, "id": number, "caption": text} for number, (id_, text) in enumerate(PAIRS)]
MSVD = ",VideoID,Start,End,WorkerID,Source,AnnotationTime,Language,Description\n"


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"file{index}" for index in range(len(contents))]  # no name gives a hint
        for path, content in zip(paths, contents, strict=True):
            data = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_captions(paths, CaptionOptions(**options))

    return read


def lines(pattern):
    return "".join(pattern.format(*pair) + "\n" for pair in PAIRS)


LAYOUTS = {
    "lines": "# About, and more\n#\n\n" + lines("{} {}"),
    "lines under a header": "video_id caption\n" + lines("{}   {}"),
    "lines under a title": "My captions\n" + lines("{}: {}"),
    "lines with tabs": lines("{}\t{}"),
    "Charades-STA": lines("{} 0.0 6.9##{}"),
    "no header": lines("{},{}"),
    "no header, padded": lines("{}, {},"),
    "joined tables": "id,text\n007,A dog runs\n\ufeffid,text\n007,It jumps\n1E5,A cat sits",
    "a column each": "Clip;Caption 1;Caption 2\n007;A dog runs;It jumps\n1E5;A cat sits;\n",
    "lists in cells": "id,captions\n007,\"['A dog runs', 'It jumps']\"\n1E5,['A cat sits']\n",
    "NumPy arrays in cells": "id,captions\n007,['A dog runs' 'It jumps']\n1E5,['A cat sits']\n",
    "JSON in cells": '007\t[{"caption": "A dog runs"}, {"caption": "It jumps"}]\n1E5\t["A cat sits"]\n',
    "guarded ids": "id,caption\n" + lines('="{}",{}'),
    "times beside captions": "video_id,start,end,description\n" + lines("{},1,5,{}"),
    "times and a language": "video_id,start,end,language,description\n" + lines("{},1,5,en,{}"),
    "Charades": "id,script,objects,descriptions\n007,No,a;b,A dog runs;It jumps\n1E5,No,,A cat sits\n",
    "MSR-VTT": {"info": {}, "videos": [{"id": 0, "video_id": "007"}], "sentences": RECORDS},
    "sentences alone": {"sentences": RECORDS},
    "COCO": {"licenses": [{"id": 1}], "images": [{"id": id_} for id_ in CAPTIONS], "annotations": RECORDS},
    "VATEX": [{"videoID": id_, "chCap": ["一只狗"], "enCap": texts} for id_, texts in CAPTIONS.items()],
    "records": [{"caption": texts, "id": id_} for id_, texts in CAPTIONS.items()],
    "Karpathy": {
        "images": [
            {"filename": i, "sentences": [{"tokens": [], "raw": t} for t in ts]} for i, ts in CAPTIONS.items()
        ]
    },
    "mapping": CAPTIONS,
    "mapping to words": {id_: [text.split() for text in texts] for id_, texts in CAPTIONS.items()},
    "mapping to records": {
        "predictions": {i: [{"image_id": i, "caption": t} for t in ts] for i, ts in CAPTIONS.items()}
    },
    "ActivityNet": {id_: {"timestamps": [[0, 1]], "sentences": texts} for id_, texts in CAPTIONS.items()},
    "columns": {"video_id": [id_ for id_, _ in PAIRS], "caption": [text for _, text in PAIRS]},
    "pandas columns": {key: {n: row[key] for n, row in enumerate(RECORDS)} for key in RECORDS[0]},
    "pandas index": dict(enumerate(RECORDS)),
    "JSON Lines": "\n\n".join(map(json.dumps, RECORDS)),
    "JSON Lines of mappings": lines('{{"{}": "{}"}}'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_captions(read, layout):
    assert read(LAYOUTS[layout]).captions == CAPTIONS


@pytest.mark.parametrize(
    ("content", "captions"),
    [
        ('{"id": 1E5, "caption": "a dog"}', {"1E5": ["a dog"]}),
        ('{"id": "a", "captions": [{"caption": "a dog"}]}', {"a": ["a dog"]}),
        ('{"a": [{"image_id": "a", "caption": "a dog"}]}', {"a": ["a dog"]}),
        ('[{"image_id": 7.0, "caption": "a\\ndog"}]', {"7": ["a dog"]}),
        ("id,caption\nNA,None\nnull,[music] plays\n", {"NA": ["None"], "null": ["[music] plays"]}),
        (
            "v1 a man, a dog\nv2 a cat, a rat; a hat\n",
            {"v1": ["a man, a dog"], "v2": ["a cat, a rat; a hat"]},
        ),
        ("v1,a man, a dog\nv2,a cat, a rat\n", {"v1": ["a man, a dog"], "v2": ["a cat, a rat"]}),
        ("my clip 1,a man\nmy clip 2,1,000 cats\n", {"my clip 1": ["a man"], "my clip 2": ["1,000 cats"]}),
        (
            'v1\t"Hi" he says\nv2\t"a cat\nv3\ta rat\n',
            {"v1": ['"Hi" he says'], "v2": ['"a cat'], "v3": ["a rat"]},
        ),
        ('id,caption\n"v1" , "a ""b"" , c" \n', {"v1": ['a "b" , c']}),
        (
            'id,caption\n"v1","Stop" he says\nv2,"a "b", c"\nv3,d e\n',
            {"v1": ['"Stop" he says'], "v2": ['a "b", c'], "v3": ["d e"]},
        ),
        ("v1 a\u2028dog\x85runs\n", {"v1": ["a\u2028dog\x85runs"]}),
        ("cafe\u0301 a cafe\u0301\xa0door\ncafé.avi a door\n", {"café": ["a café door", "a door"]}),
        ("a.avi a dog\na.mp4 a cat\n", {"a.avi": ["a dog"], "a.mp4": ["a cat"]}),
    ],
)
def test_ids_and_captions_stay_as_written(read, content, captions):
    assert read(content).captions == captions


def test_msvds_corpus_joins_ids_and_keeps_english(read):
    rows = [
        "0,-aaaaaaaaaa,5,15,1,clean,9,English,A dog runs.",
        "1,-aaaaaaaaaa,5.0,15.0,1,clean,9,english,It jumps.",
        "2,-aaaaaaaaaa,5,15,1,clean,9,German,Ein Hund, der rennt",
        "3,#NAME?,1,2,1,clean,9,English,Lost",
        "4,bbbbbbb_1_2,1,2,1,clean,9,English,",
    ]
    found = read(MSVD + "\r\r\n".join(rows))
    assert found.captions == {"-aaaaaaaaaa_5_15": ["A dog runs.", "It jumps."]}
    assert found.empty == {"bbbbbbb_1_2_1_2": 1}
    assert [word in " ".join(found.notes) for word in ("other languages", "#NAME?", "1 empty caption")] == [
        True
    ] * 3


@pytest.mark.parametrize("mapping", ["abc_5_15 vid1\r\n", "abc_5_15\tvid1\n", "vid1,abc_5_15\n"])
def test_msvds_mapping_renames_in_either_order(read, mapping):
    for found in (read("vid1\ta dog\n", mapping), read(mapping, "vid1\ta dog\n")):
        assert found.captions == {"abc_5_15": ["a dog"]}
        assert found.aliases == {"vid1": "abc_5_15"}


def test_msrvtt_in_two_files(read):
    def part(id_, split):
        return {
            "videos": [{"video_id": id_, "split": split}],
            "sentences": [{"video_id": id_, "caption": "a b"}],
        }

    unlabelled = {"videos": [{"video_id": "v3", "split": "test"}], "sentences": []}
    found = read(part("v1", "validate"), part("v2", "test"), unlabelled)
    assert found.splits == {"v1": "val", "v2": "test", "v3": "test"} and list(found.captions) == ["v1", "v2"]


def coco(*names):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names)]
    return {
        "images": images,
        "annotations": [{"id": 9, "image_id": i["id"], "caption": "a b"} for i in images],
    }


def test_cocos_file_names_are_the_ids_unless_they_tell_nothing(read):
    assert list(read(coco("a.mp4"), coco("b.mp4")).captions) == ["a.mp4", "b.mp4"]
    assert read(coco("a.mp4")).aliases == {"0": "a.mp4"}
    assert list(read(coco("none", "none")).captions) == ["0", "1"]


def test_columns_can_be_named_or_numbered(read):
    table = "Take,Notes,What Happens,Part\nv1,dull,a dog,dev\n"
    found = read(table, CAPTIONS, id_column="take", caption_column="what_happens", split_column="4")
    assert (found.captions, found.splits) == (CAPTIONS | {"v1": ["a dog"]}, {"v1": "val"})
    assert read("0\tv1\ta dog\n1\tv2\ta cat\n", id_column="2", caption_column="3").captions["v1"] == ["a dog"]
    assert read(LAYOUTS["VATEX"], caption_column="chCap").captions["007"] == ["一只狗"]
    assert read(LAYOUTS["Charades"], caption_column="script").captions["007"] == ["No"]
    with pytest.raises(InputError, match='no column "Notes"'):
        read("id,caption\nv1,a dog\n", caption_column="Notes")


@pytest.mark.parametrize(
    "content",
    [
        "id,caption\nv1,a b\nv1, \nv2\n",
        "v1 a b\nv1\nv2\n",
        '{"v1": ["a b", null], "v2": NaN}',
        "v1\t\nv1\ta b\nv2\t\n",
    ],
)
def test_empty_captions_are_skipped_and_counted(read, content):
    found = read(content)
    assert found.captions == {"v1": ["a b"]} and "skipped 2 empty captions" in found.notes[-1]


def test_choices_and_overlaps_are_noted(read):
    assert "1 row taken for a title" in read("v0,a cat\nid,caption\nv1,a dog\n").notes[0]
    assert 'from "image_id", not "video"' in read([{"image_id": 1, "video": "a", "caption": "x"}]).notes[0]
    assert 'from "caption", not "text"' in read("id,text,caption\nv1,a b,c d\n").notes[0]
    assert 'has captions for "v1" too' in read("v1 a dog\n", "v1 a cat\n").notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "clip,notes\nv1,a dog\n",
            'line 1: no caption column among "clip", "notes". Name it with --caption-column',
        ),
        ("Take,What happens\nv1,a dog\n", "line 1: no caption column"),
        ("take,caption\nv1,a dog\n", "line 1: no id column"),
        ("id,notes,split\nv1,a dog,train\n", "line 1: no caption column"),
        ("id,caption\n\nv1,a man, a dog\n", "line 3: 3 cells, but the table has 2 columns"),
        ("id,caption\nv1,a dog\nv2;a cat\n", "line 3: 1 cell"),
        ("id,caption,split\nv1,train\n", "line 2: 2 cells"),
        ('id,caption\nv1,"a dog\nv2,a "big" cat\n', "line 2: a cell opens with a quote"),
        ('id,caption\nv1,"Stop" he says, twice\n', "line 2: 3 cells"),
        ('id,caption\nv1,"a dog\nv2,a cat\n', "line 2: a cell opens with a quote"),
        ('id,caption\nv1,"a dog\nv2,a nail of 6"\n', "line 2: a quote opens here"),
        ('id,caption\n"v1","a\nb"\n,a cat\n', "line 4: a caption with no id"),
        ("0\tv1\ta dog\n1\tv2\ta cat\n", "line 1: 3 columns and no header"),
        ("a dog runs\tv1\na cat sits\tv2\n", "captions seem to come first"),
        ("a dog runs\na cat sits\nthe end\n", "line 1: each line must start with a video's id"),
        ("".join(f"v1 {n} a dog\n" for n in range(9)), "line 1: a number stands between"),
        (MSVD + "0,a,five,6,1,c,9,English,A dog\n", "line 2: Start and End"),
        ("video_id sen_id caption\nv1 0 a dog\n", "line 1: spaces cannot separate"),
        ("caption id\na dog v1\n", "line 1: spaces cannot separate"),
        ("a_1_2 vid1\nb_1_2 vid1\n", 'line 2: "vid1" already stands for'),
        ('{"a": ["x"],\n"b": ["y",]}', "line 2: not valid JSON .* comma "),
        ('{"id": "a", "caption": "x"}\n{"id": "b", "capt', "line 2: not valid JSON"),
        ('{"a": "x",\n"b": "y",\n"a": "z"}', 'line 3: the key "a" is given twice'),
        ('{"a": "x",\n"b": [4, 8]}', 'line 2: a caption of "b" must be text'),
        ('{"id": "a", "caption": "x"}\n\n{"id": null, "caption": "y"}', "line 3: an id must be"),
        (
            '{"sentences": [\n{"video_id": 1, "caption": "x"},\n{"id": 2, "caption": "y"}]}',
            'line 3: .*no "video_id"',
        ),
        ('[\n{"videoID": "a"}]', "line 2: no caption column"),
        ("[" * 100_000, "nested too deeply"),
        (" \n", "empty"),
        ("# only a comment\n", "names no video"),
        ("id,caption\n", "names no video"),
        ("<!DOCTYPE html>\n<html>", "web page"),
        ("1\n00:00:01,000 --> soon\nHello\n", "line 2: a cue needs one line of times"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\x80\x04\x95", "pickle"),
        (b"PK\x03\x04xl/workbook.xml", "not a readable workbook"),
        ("v1 a dog\nv2 собака бежит".encode("cp1251"), "line 2: byte 0xF1 is not UTF-8"),
        ("v1 a café\n".encode() + "v2 a café\n".encode("cp1252"), "line 2: byte 0xE9"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_faulty_file_is_refused_by_name_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"file0.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("pattern", "videos", "sentences", "splits"),
    [
        ("clips.csv", 197, 3614, (137, 20, 40)),
        ("msrvtt/videodatainfo_800.json", 800, 16_000, (600, 50, 150)),
        ("msvd/sents_*.txt", 1970, 48_774 + 4290 + 27_763, (1200, 100, 670)),
        ("msvd/*.txt", 1970, 48_774 + 4290 + 27_763, (1200, 100, 670)),
        ("msvd/*_list.txt", 0, 0, (1200, 100, 670)),
        ("msvd/video_corpus_val_split.csv", 100, 4291, (0, 100, 0)),
        ("msvd/testing_label.json", 100, 1674, (0, 0, 100)),
        ("msvd/scn_test_predictions.json", 670, 670, (0, 0, 670)),
    ],
)
def test_real_files_give_their_published_counts(data, pattern, videos, sentences, splits):
    found = read_captions(sorted(data.glob(pattern)))
    sizes = Counter(found.splits.values())
    assert (len(found.captions), sum(map(len, found.captions.values()))) == (videos, sentences)
    assert (sizes["train"], sizes["val"], sizes["test"]) == splits
