"""The `[model]` section of `vlm`. No torch here."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, Predicate

from ....artifacts.settings import Positive, Settings

_Prompt = Annotated[str, Predicate(str.strip), "text that is not empty"]  # pyright: ignore


@dataclass(frozen=True)
class VlmSettings(Settings):
    prompt: _Prompt = "Write a very short caption: who is doing what?"  # follows the frames
    rank: Annotated[int, Interval(ge=1, le=256)] = 8  # of LoRA's update to each matrix
    scale: Positive = 2.0  # of that update: LoRA's alpha / rank
    adapt: Literal["attention", "all"] = "attention"  # "all" adds the feed-forward layers
