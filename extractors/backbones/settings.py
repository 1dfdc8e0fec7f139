"""How the networks are run. Imports without torch."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from ...artifacts.errors import require

Precision = Literal["auto", "fp32", "bf16", "fp16", "int8"]


@dataclass(frozen=True)
class NetworkSettings:
    """The `[network]` section. Of these, only `precision` is meant to change the features."""

    precision: Precision = "auto"
    device: str = "auto"
    batch_size: int | None = None  # frames or clips at a time; None suits the backbone and the device

    def __post_init__(self) -> None:
        choices = get_args(Precision)
        require(
            self.precision in choices,
            f"precision must be one of {', '.join(choices)}, not {self.precision!r}",
        )
        require(
            re.fullmatch(r"auto|cpu|cuda|cuda:[0-9]{1,3}(,[0-9]{1,3})*", self.device) is not None,
            f"device must be auto, cpu, cuda, or numbered as in cuda:0 or cuda:0,2, not {self.device!r}",
        )
        require(
            self.batch_size is None or 1 <= self.batch_size <= 1024,
            f"batch_size must be from 1 to 1024, not {self.batch_size}",
        )
