"""What passes between the client and the workers: names and hashes, and never a video's arrays."""

from dataclasses import dataclass, field

from ...artifacts.manifests import Outcome, Video
from ...artifacts.stages import Source
from ...artifacts.transitions import Sentence
from ...artifacts.variants import Variant
from ...extractors.backbones.settings import NetworkSettings
from ...extractors.video.settings import DecodeSettings
from ...extractors.weights.files import Weights
from ...parsing.dependencies import ParseSettings
from ...trajectories.settings import TrackSettings
from ..workers.settings import JobSettings


@dataclass(frozen=True)
class Job:
    """What all of one run's tasks share. The settings that shape an artifact travel in its variant."""

    id: str
    cache: str
    settings: JobSettings
    network: NetworkSettings
    decode: DecodeSettings
    tracking: TrackSettings
    weights: dict[tuple[str, str], Weights] = field(default_factory=dict)  # by backbone and SHA-256
    parsing: ParseSettings | None = None


@dataclass(frozen=True)
class VideoTask:
    video: Video
    variants: tuple[Variant, ...]  # those that it lacks, each after the one that it derives from


@dataclass(frozen=True)
class ParseTask:
    variant: Variant
    sentences: list[Sentence]


@dataclass(frozen=True)
class CalibrationTask:
    name: str
    weights: Weights
    sources: list[Source]


@dataclass(frozen=True)
class WarmUpTask:
    """Imports torch, which takes seconds, in a worker that would otherwise only wait for a calibration."""


Task = VideoTask | ParseTask | CalibrationTask | WarmUpTask


@dataclass(frozen=True)
class Fatal:
    """No other task would fare better: the disk is full, or a network cannot be loaded."""

    message: str
    in_cache: bool = False


Result = Outcome | Fatal
