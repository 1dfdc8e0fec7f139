"""The intervals against plain resampling and known truth, and users' text in each format."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from pycocoevalcap.bleu.bleu import Bleu

from vidcap.captioners.metrics import bootstrap, score
from vidcap.captioners.metrics.bootstrap import COMPARED, intervals, scores_of
from vidcap.captioners.metrics.scoring import VideoStatistics
from vidcap.pipelines.experiments import formats
from vidcap.pipelines.experiments.results import Line, Table


def test_a_resample_scores_as_the_same_videos_written_out():
    random = np.random.default_rng(0)
    texts = (" ".join(random.choice(["cat", "dog", "runs"], random.integers(3, 9))) for _ in range(48))
    references = {str(each): [next(texts) for _ in range(3)] for each in range(12)}
    predictions = {each: next(texts) for each in references}
    whole, picked = score(predictions, references, meteor=False), random.integers(12, size=12)
    counts = np.stack([np.ones(12), np.bincount(picked, minlength=12)])
    as_it_is, resampled = scores_of(counts, VideoStatistics(references)(predictions)[None])[0]

    assert dict(zip(COMPARED, as_it_is, strict=True)) == pytest.approx(whole.corpus)
    theirs = {at: references[str(each)] for at, each in enumerate(picked)}
    ours = {at: [predictions[str(each)]] for at, each in enumerate(picked)}
    means = [np.mean([whole.videos[str(each)][key] for each in picked]) for key in ("ROUGE_L", "CIDEr")]
    assert resampled == pytest.approx([*Bleu().compute_score(theirs, ours, verbose=0)[0], *means])


def with_ciders(ciders):
    return np.concatenate([np.ones((*ciders.shape, 11)), ciders[..., None]], -1)


def test_the_interval_is_that_of_the_paired_differences():
    random = np.random.default_rng(0)
    difficulty, gain = random.normal(0, 10, (1, 400)), random.normal(0.3, 1, (1, 400))
    found = intervals(with_ciders(difficulty + gain), with_ciders(difficulty), paired_runs=False)["CIDEr"]
    margin = 1.96 * gain.std() / 20
    assert found == pytest.approx((gain.mean() - margin, gain.mean() + margin), abs=0.1 * margin)


def test_seeds_widen_the_interval_unless_the_runs_are_paired(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 500)
    luck = np.array([0.0, 1.0, 2.0])[:, None].repeat(20, 1)
    sides = with_ciders(luck + 0.1), with_ciders(luck)
    assert intervals(*sides, paired_runs=True)["CIDEr"] == pytest.approx((0.1, 0.1))
    low, high = intervals(*sides, paired_runs=False)["CIDEr"]
    assert low < -0.8 and high > 1


LABELS = [
    "=SUM(A1)",
    "a|b \\| *c* _d_ `e` <b>f</b> [g](h) &amp; ~~i~~",
    "[1] \\input{x} 5% & #1 $y^2_z$ --",
    "動画",
]
TABLE = Table(
    "# 1. <i>T</i>",
    ("METEOR", "CIDEr"),
    [
        *(
            Line(
                label,
                [Path("a/seed-0")] * 2,
                {"CIDEr": 30.0},
                {"CIDEr": 1.25},
                LABELS[1],
                {"CIDEr": (1, -2, 3)},
            )
            for label in [*LABELS, "two\nlines\x1b[2J"]
        ),
        Line("theirs", [], {"METEOR": 29.2}),
    ],
    ["- 1. <script>", "1. x"],
)


def test_markdown_renders_every_text_as_it_is():
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(formats.markdown(TABLE))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inline]
    assert texts[0] == TABLE.title and texts[-2:] == TABLE.notes
    assert texts[7:31:6] == LABELS
    assert texts[7:13] == [LABELS[0], "2 seeds", "-", "30.0 ± 1.2", "+1.0 (-2.0, +3.0)", LABELS[1]]


def test_latex_keeps_its_columns_and_runs_no_command_of_a_label():
    text = formats.latex(TABLE)
    rows = [line for line in text.splitlines() if line.endswith("\\\\")]
    assert {len(re.split(r"(?<!\\)&", row)) for row in rows} == {6} and len(rows) == 7
    assert r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \#1 \$y\textasciicircum{}2\_z\$ -{}-" in text
    assert "\\input" not in text and "30.0 $\\pm$ 1.2" in text


def test_a_spreadsheet_gets_numbers_and_no_formula():
    text = io.StringIO(formats.csv(TABLE).decode("utf-8-sig"))
    first, *_, last = csv.DictReader(text, quoting=csv.QUOTE_NONNUMERIC)
    assert (first["model"], first["CIDEr"], first["CIDEr_sd"], first["CIDEr_low"]) == (
        "'=SUM(A1)",
        30,
        1.25,
        -2,
    )
    assert (last["source"], last["METEOR"], last["CIDEr"]) == ("published", 29.2, "")


def test_the_terminal_gets_aligned_columns_and_no_control_character():
    text = formats.terminal(TABLE)
    assert "\x1b" not in text and "two\\nlines" in text
    assert (
        len({line.replace("動画", "wide").index("2 seeds") for line in text.splitlines() if "seeds" in line})
        == 1
    )
