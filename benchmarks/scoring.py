"""vidcap-eval against pycocoevalcap, as whole processes on the same files.

    python benchmarks/scoring.py PREDICTIONS.json REFERENCES.txt [--meteor] [--repeats 5]

PREDICTIONS is COCO results and REFERENCES is lines of `id caption`. The baseline needs Java.
Also timed is the scoring alone, from captions in memory to scores.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

OURS = "import sys; from vidcap.pipelines.commands.evaluate import main; sys.exit(main())"


def load(arguments: argparse.Namespace) -> tuple[dict[str, str], dict[str, list[str]]]:
    references = {}
    for line in arguments.references.read_text("utf-8").splitlines():
        id_, caption = line.split(None, 1)
        references.setdefault(id_, []).append(caption)
    predictions = {row["image_id"]: row["caption"] for row in json.loads(arguments.predictions.read_bytes())}
    return {id_: predictions[id_] for id_ in references}, references


def toolkit(predictions: dict[str, str], references: dict[str, list[str]], meteor: bool) -> dict[str, float]:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    start = time.perf_counter()
    theirs = PTBTokenizer().tokenize({k: [{"caption": t} for t in texts] for k, texts in references.items()})
    ours = PTBTokenizer().tokenize({k: [{"caption": text}] for k, text in predictions.items()})
    scores = {f"Bleu_{n}": s for n, s in enumerate(Bleu(4).compute_score(theirs, ours, verbose=0)[0], 1)}
    for key, scorer in [("ROUGE_L", Rouge), ("CIDEr", Cider), *([("METEOR", Meteor)] if meteor else [])]:
        scores[key] = scorer().compute_score(theirs, ours)[0]
    return scores | {"seconds": time.perf_counter() - start}


def timed(command: list[str]) -> tuple[float, float, dict[str, float]]:
    """Wall and CPU seconds, with those of its children, and what it printed."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("references", type=Path)
    parser.add_argument("--meteor", action="store_true")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--baseline", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    captions = load(arguments)
    if arguments.baseline:
        print(json.dumps(toolkit(*captions, arguments.meteor)))
        return

    from vidcap.captioners.metrics import score

    command = [
        sys.executable,
        "-c",
        OURS,
        str(arguments.predictions),
        "--references",
        str(arguments.references),
    ]
    command += ["--json"] if arguments.meteor else ["--json", "--no-meteor"]
    theirs, ours, expected, found = [], [], {}, {}
    for _ in range(arguments.repeats):
        wall, cpu, expected = timed([sys.executable, __file__, *sys.argv[1:], "--baseline"])
        theirs.append((wall, cpu, expected.pop("seconds")))
        wall, cpu, found = timed(command)
        start = time.perf_counter()
        score(*captions, meteor=arguments.meteor)
        ours.append((wall, cpu, time.perf_counter() - start))
    print(f"best of {arguments.repeats}, seconds  {'pycocoevalcap':>14}{'vidcap':>8}{'speed-up':>10}")
    for index, label in enumerate(("process, wall", "process, CPU", "scoring alone, wall")):
        slow, fast = min(run[index] for run in theirs), min(run[index] for run in ours)
        print(f"{label:20}{slow:14.2f}{fast:8.2f}{slow / fast:10.1f}")
    print(f"largest difference in a score: {max(abs(found[key] - expected[key]) for key in expected):.1e}")


if __name__ == "__main__":
    main()
