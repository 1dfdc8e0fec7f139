"""The commands' Python twins, and a cache as a dataset."""

from typing import TYPE_CHECKING

from ..artifacts.lazy import lazy_names

if TYPE_CHECKING:
    from .captioning.api import Captioned, caption
    from .dataset.examples import Dataset, Example, open_dataset
    from .evaluation.api import Evaluation, evaluate
    from .experiments.comparing import Compared, train_recipe
    from .experiments.extracting import extract_recipe
    from .extraction.api import extract
    from .extraction.summary import Summary
    from .training.api import Trained, train

__all__ = [
    "Captioned",
    "Compared",
    "Dataset",
    "Evaluation",
    "Example",
    "Summary",
    "Trained",
    "caption",
    "evaluate",
    "extract",
    "extract_recipe",
    "open_dataset",
    "train",
    "train_recipe",
]

__getattr__ = lazy_names(
    __name__,
    {
        ".captioning.api": "Captioned caption",
        ".dataset.examples": "Dataset Example open_dataset",
        ".evaluation.api": "Evaluation evaluate",
        ".experiments.comparing": "Compared train_recipe",
        ".experiments.extracting": "extract_recipe",
        ".extraction.api": "extract",
        ".extraction.summary": "Summary",
        ".training.api": "Trained train",
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
