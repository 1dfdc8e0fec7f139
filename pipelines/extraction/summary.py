"""How an extraction ended, for programs and for people."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...parsing.wording import counted, listed


@dataclass
class Summary:
    """What `extract` did. Each video is computed, reused, failed or still pending."""

    videos: int = 0
    computed: int = 0
    reused: int = 0  # all that was asked for was stored already
    failed: dict[str, str] = field(default_factory=dict)  # from id to cause
    damaged: dict[str, str] = field(default_factory=dict)  # among the computed and the reused
    features: list[str] = field(default_factory=list)  # as NAME@TAG
    sentences_parsed: int = 0
    finished: bool = False
    silent: list[str] = field(default_factory=list)  # the videos whose features of sound are all zeros

    @property
    def pending(self) -> int:
        return self.videos - self.computed - self.reused - len(self.failed)


def summary_lines(summary: Summary, *, causes: bool = True) -> list[str]:
    counts = (
        f"{summary.computed:,} computed, {summary.reused:,} already stored, {len(summary.failed):,} failed"
    )
    lines = [f"{counted(summary.videos, 'video')}: {counts}."] if summary.videos or summary.features else []
    if not summary.finished:
        lines.append("It has not finished. If it was stopped, the same command continues.")
    if summary.features:
        lines.append(f"Features: {', '.join(summary.features)}")
    if summary.sentences_parsed:
        lines.append(f"Parsed {counted(summary.sentences_parsed, 'sentence')}.")
    if summary.silent:
        lines.append(
            f"No sound, and so zeros, in {counted(len(summary.silent), 'video')}: {listed(summary.silent)}"
        )
    if causes:
        lines += cause_lines("Damaged, and the recovered frames used", summary.damaged)
        lines += cause_lines("Failed", summary.failed)
    return lines


def cause_lines(heading: str, causes: Mapping[str, str]) -> list[str]:
    ids_by_cause = defaultdict(list)
    for video_id, cause in sorted(causes.items()):
        ids_by_cause[cause].append(video_id)
    lines = [f"  {listed(ids, 20)}: {cause}" for cause, ids in ids_by_cause.items()]
    return [f"{heading} ({len(causes):,}):", *lines] if lines else []
