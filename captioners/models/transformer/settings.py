"""The transformer's settings. No torch here."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from ....artifacts.errors import require
from ....artifacts.settings import Settings, Share, Width


@dataclass(frozen=True)
class TransformerSettings(Settings):
    """The `[model]` section of transformer."""

    width: Width = 256
    heads: Annotated[int, Interval(ge=1, le=64)] = 4
    blocks: Annotated[int, Interval(ge=1, le=64)] = 2
    dropout: Share = 0.2
    feature_dropout: Share = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.width % self.heads == 0, f"width must be a multiple of heads, which is {self.heads}")
