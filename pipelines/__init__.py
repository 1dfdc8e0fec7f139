"""The commands' Python twins. Each is imported when first used, since only some need torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .captioning import Captioned, caption
    from .evaluation import Evaluation, evaluate
    from .extraction.api import extract
    from .extraction.summary import Summary
    from .training import Trained, train

__all__ = ["Captioned", "Evaluation", "Summary", "Trained", "caption", "evaluate", "extract", "train"]

_MODULES = {
    "Captioned": ".captioning",
    "Evaluation": ".evaluation",
    "Summary": ".extraction.summary",
    "Trained": ".training",
    "caption": ".captioning",
    "evaluate": ".evaluation",
    "extract": ".extraction.api",
    "train": ".training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
