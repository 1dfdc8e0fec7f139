import datetime
import os
import subprocess
import sys
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts.errors import InputError
from vidcap.pipelines.sources.discovery import find_videos

HEADER = "video_id,path,start,end\n"
TABLE = f"{HEADER}007,clips/a.mp4,0,2.5\nété,clips/café.mp4,61.125,75\nNA,clips/a.mp4,3,\n"
SPANS = [
    ("007", "clips/a.mp4", None, 2.5),
    ("été", "clips/café.mp4", 61.125, 75),
    ("NA", "clips/a.mp4", 3, None),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("listings").resolve()
    (root / "clips").mkdir()
    for name in ("a.mp4", "café.mp4", "b, #2.avi"):
        (root / "clips" / name).touch()
    return root


def read(folder, name, text=None, encoding="utf-8"):
    if text is not None:
        (folder / name).write_bytes(text.encode(encoding))
    return [
        (v.names[0], os.path.relpath(v.source.path, folder), v.source.start_seconds, v.source.end_seconds)
        for v in find_videos([folder / name]).videos
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_list_of_paths(folder, encoding):
    text = f'# clips\r\nclips/café.mp4 \r\n\r\n"{folder}/clips/b, #2.avi"\r\n.\\clips\\a.mp4\r\nclips/a.mp4'
    assert read(folder, "list.txt", text, encoding) == [
        ("café", "clips/café.mp4", None, None),
        ("b, #2", "clips/b, #2.avi", None, None),
        ("a", "clips/a.mp4", None, None),
    ]


def test_a_list_may_name_folders_missing_files_and_decomposed_names(folder):
    text = unicodedata.normalize("NFD", "path\ngone.mp4\nclips/café.mp4\nclips\n")
    assert [entry[0] for entry in read(folder, "list.txt", text)] == ["gone", "café", "a", "b, #2"]


def test_relative_paths_may_start_from_the_current_folder_but_not_from_both(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (tmp_path / "list.txt").write_text("clips/a.mp4\n")
    assert find_videos([tmp_path / "list.txt"]).videos[0].source.path == str(folder / "clips/a.mp4")
    (tmp_path / "clips").mkdir()
    (tmp_path / "clips/a.mp4").touch()
    with pytest.raises(InputError, match=r"line 1: 'clips/a.mp4' could be .* or "):
        find_videos([tmp_path / "list.txt"])


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("spans.csv", TABLE, "utf-8"),
        ("spans.CSV", TABLE.replace("\n", "\r\n"), "utf-8-sig"),
        ("spans.csv", TABLE.replace(",", ";").replace("2.5", "2,5").replace("61.125", "61,125"), "cp1252"),
        ("spans.txt", TABLE.replace(",", "\t"), "utf-16"),
        (
            "spans.csv",
            "My spans,,,\n,,,\n" + TABLE.replace(HEADER, "Video ID, Path ,START,End (s)\n\n"),
            "utf-8",
        ),
        ("spans.csv", TABLE.replace("61.125,75", "1:01.125,00:01:15"), "utf-8"),
        ("spans.csv", TABLE + TABLE, "utf-8"),
    ],
    ids=["plain", "Windows", "European", "Unicode text", "titled", "clock times", "repeated"],
)
def test_a_table_of_spans_however_it_is_saved(folder, name, text, encoding):
    assert read(folder, name, text, encoding) == SPANS


def test_a_workbook(folder):
    book = openpyxl.Workbook()
    book.active.append(["caption", "end", "start", "path", "video_id"])
    book.active.append(["a dog", 2.5, 0, "clips/a.mp4", "007"])
    book.active.append(["a cat", datetime.time(0, 1, 15), 61.125, "clips/café.mp4", "été"])
    book.active.append(["a cow", None, 3, "clips/a.mp4", "NA"])
    book.save(folder / "spans.xlsx")
    assert read(folder, "spans.xlsx") == SPANS


def test_a_table_without_times_names_whole_videos(folder):
    assert read(folder, "ids.csv", "id,file,gender\n1E5,clips/a.mp4,f\n") == [
        ("1E5", "clips/a.mp4", None, None)
    ]


@given(milliseconds=st.integers(1, 10**8))
def test_a_clock_time_equals_its_seconds(folder, milliseconds):
    minutes, rest = divmod(milliseconds, 60_000)
    clock = f"{minutes // 60}:{minutes % 60:02}:{rest / 1000:06.3f}"
    entries = read(
        folder, "times.csv", f"{HEADER}a,clips/a.mp4,{clock},\nb,clips/a.mp4,{milliseconds / 1000},\n"
    )
    assert entries[0][2] == entries[1][2] == milliseconds / 1000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no videos"),
        ("video_id,caption\na,a dog runs\n", "line 1: no path column.*--captions"),
        ("path,start,end\nclips/a.mp4,0,1\n", "line 1: spans need a video_id"),
        ("video_id,path,start,duration\na,clips/a.mp4,1,2\n", "line 1: the column 'duration'"),
        ("video_id,path,startFrame,endFrame\na,clips/a.mp4,1,2\n", "line 1: the column 'startFrame'"),
        ("video_id,path,start,Start,end\na,clips/a.mp4,1,2,3\n", "line 1: two columns"),
        (f"{HEADER}a,clips/a.mp4,5,5\n", "line 2: the end .5. is not after"),
        (f"{HEADER}a,clips/a.mp4,-1,5\n", "line 2: the start '-1' is not a time"),
        (f"{HEADER}a,clips/a.mp4,0,nan\n", "line 2: the end 'nan' is not a time"),
        (f"{HEADER}a,clips/a.mp4,0,1e999\n", "line 2: the end '1e999' is not a time"),
        (f"{HEADER}a,clips/a.mp4,0,1:75\n", "line 2: the end '1:75' is not a time"),
        (f'{HEADER}a,clips/a.mp4,0,"1,500"\n', "line 2: .* could mean 1.5000 or 1500"),
        (f'{HEADER}a,clips/a.mp4,"0,5",1.500\n', "line 2: .* could mean 1.5000 or 1500"),
        (f"{HEADER}a,clips/a.mp4,0,5,2,5\n", "line 2: more cells"),
        (f"{HEADER}a,clips/a.mp4,0,1\nb,clips/a.mp4,1\n", "line 3: only 3"),
        (f"{HEADER}a,clips/a.mp4,0,1\na,clips/a.mp4,1,2\n", "line 3: .* another span on line 2"),
        (f"{HEADER},clips/a.mp4,0,1\n", "line 2: the video_id is empty"),
        (f"{HEADER}../a,clips/a.mp4,0,1\n", "line 2: '../a' cannot be an id"),
        (f"{HEADER}/a,clips/a.mp4,0,1\n", "line 2: '/a' cannot be an id"),
        (f"{HEADER}a,http://127.0.0.1/a.mp4,0,1\n", "line 2: URLs are never opened"),
        (f"{HEADER}a,other/a.mp4,0,1\n", "line 2: no such file as 'other/a.mp4'"),
    ],
)
def test_a_malformed_table_is_refused_by_line_and_cause(folder, text, cause):
    with pytest.raises(InputError, match=f"bad.csv.*{cause}"):
        read(folder, "bad.csv", text)


def test_two_tables_cannot_give_one_id_to_two_spans(folder):
    (folder / "one.csv").write_text(f"{HEADER}a,clips/a.mp4,0,1\n")
    (folder / "two.csv").write_text(f"{HEADER}a,clips/a.mp4,1,2\n")
    with pytest.raises(InputError, match=r"two\.csv, line 2: the id 'a'"):
        find_videos([folder / "one.csv", folder / "two.csv"])


def test_names_do_not_depend_on_the_locale(folder):
    (folder / "accents.txt").write_text("clips/café.mp4\n", encoding="utf-8")
    code = (
        "import sys; from vidcap.pipelines.sources.discovery import find_videos;"
        "print(ascii([video.names[0] for video in find_videos(sys.argv[1:]).videos]))"
    )
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code, folder / "accents.txt"], env=plain, text=True
    )
    assert printed.strip() == ascii(["café"])
