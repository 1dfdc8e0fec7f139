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
class Shot:
    """A stretch of a video, in its file's time. It has a caption if `status` is "ok" or "damaged"."""

    start_seconds: float | None  # None where it is not known, as for a file that failed
    end_seconds: float | None
    status: str  # or "blank", "undecodable" or "failed"
    text: str = ""
    score: float | None = None
    alternatives: tuple[Caption, ...] = ()
    unfinished: bool = False

    @property
    def caption(self) -> Caption | None:
        return (
            None if self.score is None else Caption(self.text, self.score, self.alternatives, self.unfinished)
        )


@dataclass(frozen=True)
class Captioned:
    """All by video id."""

    captions: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, for videos with no caption or no page
    pages: dict[str, Path] = field(default_factory=dict)
    scored: dict[str, Caption] = field(default_factory=dict)  # `captions`, with scores and alternatives
    shots: dict[str, list[Shot]] = field(default_factory=dict)  # one a video, unless shots were asked for
