"""The commands' Python twins. Each is imported when first used, since only some need torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .captioning.api import Captioned, caption
    from .evaluation.api import Evaluation, evaluate
    from .experiments.comparing import Compared, train_recipe
    from .experiments.extracting import extract_recipe
    from .extraction.api import extract
    from .extraction.summary import Summary
    from .training.api import Trained, train

__all__ = [
    "Captioned",
    "Compared",
    "Evaluation",
    "Summary",
    "Trained",
    "caption",
    "evaluate",
    "extract",
    "extract_recipe",
    "train",
    "train_recipe",
]

_MODULES = {
    "Captioned": ".captioning.api",
    "Compared": ".experiments.comparing",
    "Evaluation": ".evaluation.api",
    "Summary": ".extraction.summary",
    "Trained": ".training.api",
    "caption": ".captioning.api",
    "evaluate": ".evaluation.api",
    "extract": ".extraction.api",
    "extract_recipe": ".experiments.extracting",
    "train": ".training.api",
    "train_recipe": ".experiments.comparing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
