"""How long caption files take to load, in each layout, and how that grows with their size.

    python benchmarks/caption_files.py [--captions 200000] [--factor 10] [--layouts csv msrvtt ...]

The baseline is the least that any reader must do: the standard library's parser, and a dictionary.
"""

import argparse
import csv
import json
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from vidcap.parsing.captions import read_captions

PER_VIDEO = 20
Videos = dict[str, list[str]]


def generate(captions: int) -> Videos:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(2, 8))) for _ in range(5000)]
    ends = [".", ".", "", ", slowly.", ' in a "café".']
    pool = [" ".join(rng.choices(words, k=rng.randint(4, 12))) + rng.choice(ends) for _ in range(20_000)]
    return {f"v{index:010}": rng.choices(pool, k=PER_VIDEO) for index in range(captions // PER_VIDEO)}


def write(layout: str, videos: Videos, path: Path) -> None:
    pairs = ((id_, text) for id_, texts in videos.items() for text in texts)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        match layout:
            case "csv":
                table.writerow(["video_id", "caption", "split"])
                table.writerows((id_, text, "train") for id_, text in pairs)
            case "msvd":
                table.writerow(["VideoID", "Start", "End", "WorkerID", "Source", "Language", "Description"])
                table.writerows((id_, 5, 15, 7, "clean", "English", text) for id_, text in pairs)
            case "charades":
                table.writerow(["id", "script", "descriptions"])
                table.writerows((id_, "a script", ";".join(texts)) for id_, texts in videos.items())
            case "lines":
                file.writelines(f"{id_} {text}\n" for id_, text in pairs)
            case "jsonl":
                file.writelines(json.dumps({"id": id_, "caption": text}) + "\n" for id_, text in pairs)
            case "vatex":
                file.write(json.dumps([{"videoID": id_, "enCap": texts} for id_, texts in videos.items()]))
            case "msrvtt":
                listed = [{"video_id": id_, "split": "train"} for id_ in videos]
                sentences = [{"caption": t, "video_id": id_, "sen_id": n} for n, (id_, t) in enumerate(pairs)]
                file.write(json.dumps({"videos": listed, "sentences": sentences}))
            case "xlsx":
                from openpyxl import Workbook

                book = Workbook(write_only=True)
                sheet = book.create_sheet()
                for row in [("video_id", "caption"), *pairs]:
                    sheet.append(row)
                book.save(path)


def plain_read(layout: str, path: Path) -> object:
    grouped = defaultdict(list)
    if layout == "xlsx":
        from openpyxl import load_workbook

        with path.open("rb") as book:
            for id_, text in load_workbook(book, read_only=True).worksheets[0].values:
                grouped[id_].append(text)
        return grouped
    with path.open(encoding="utf-8", newline="") as file:
        if layout in ("vatex", "msrvtt"):
            return json.load(file)
        if layout == "jsonl":
            return [json.loads(line) for line in file]
        for row in (line.split(None, 1) for line in file) if layout == "lines" else csv.reader(file):
            grouped[row[0]].append(row[1])
    return grouped


def measure(layout: str, videos: Videos, path: Path, repeats: int) -> tuple[float, float]:
    """The best CPU seconds of vidcap and of the baseline."""
    write(layout, videos, path)
    ours, plain = [], []
    for _ in range(repeats):
        start = time.process_time()
        count = sum(map(len, read_captions([path]).captions.values()))
        middle = time.process_time()
        plain_read(layout, path)
        ours.append(middle - start)
        plain.append(time.process_time() - middle)
        if count != PER_VIDEO * len(videos):
            raise SystemExit(f"{layout}: read {count} captions of {PER_VIDEO * len(videos)}")
    return min(ours), min(plain)


def main() -> None:
    layouts = ["csv", "lines", "msvd", "charades", "msrvtt", "vatex", "jsonl", "xlsx"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--captions", type=int, default=200_000)
    parser.add_argument(
        "--factor", type=int, default=10, help="how much larger the second file is; 1 for none"
    )
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--layouts", nargs="+", choices=layouts, default=layouts)
    arguments = parser.parse_args()
    small, large = generate(arguments.captions), generate(arguments.captions * arguments.factor)
    print(f"CPU seconds for {arguments.captions:,} captions, and for {arguments.factor} times as many")
    print(f"{'layout':10}{'vidcap':>8}{'baseline':>10}{'ratio':>7}{'larger':>9}{'growth':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for layout in arguments.layouts:
            ours, plain = measure(layout, small, Path(folder) / "captions", arguments.repeats)
            line = f"{layout:10}{ours:8.2f}{plain:10.2f}{ours / plain:7.1f}"
            if arguments.factor > 1 and layout != "xlsx":  # a sheet ends at 1,048,576 rows
                larger, _ = measure(layout, large, Path(folder) / "captions", arguments.repeats)
                line += f"{larger:9.2f}{larger / ours:8.1f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
