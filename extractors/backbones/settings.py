"""How the networks are run. Imports without torch."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval, Predicate

from ...artifacts.settings import Settings

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]
_Devices = Annotated[
    str,
    Predicate(re.compile(r"auto|cpu|mps|cuda|cuda:[0-9]{1,3}(,[0-9]{1,3})*").fullmatch),  # pyright: ignore
    "auto, cpu, mps, cuda, or numbered as in cuda:0 or cuda:0,2",
]


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """The `[network]` section. Of these, only `precision` is meant to change the features."""

    precision: Precision = "auto"
    device: _Devices = "auto"
    batch_size: Annotated[int, Interval(ge=1, le=1024)] | None = (
        None  # frames or clips at a time; None suits the backbone and the device
    )
