"""What captioning returns."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Caption:
    """One video's caption. `score` is what the search ranked it by, and higher is better."""

    text: str
    score: float
    alternatives: tuple["Caption", ...] = ()  # with `n_best`, the runners-up in order
    unfinished: bool = False  # it reached the search's `max_words`, and may have been cut there


@dataclass(frozen=True)
class Captioned:
    """All by video id."""

    captions: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, for videos with no caption or no page
    pages: dict[str, Path] = field(default_factory=dict)
    scored: dict[str, Caption] = field(default_factory=dict)  # `captions`, with scores and alternatives
