"""The commands' Python twins, and a cache as a dataset."""

from typing import TYPE_CHECKING

from ..artifacts.lazy import lazy_names

if TYPE_CHECKING:
    from .captioning.api import caption
    from .captioning.loaded import LoadedCaptioner, load_captioner
    from .captioning.results import Caption, Captioned, Shot
    from .comparison.api import compare
    from .comparison.results import Comparison
    from .dataset.examples import Dataset, Example, open_dataset
    from .evaluation.api import Evaluation, evaluate
    from .experiments.comparing import Compared, train_recipe
    from .experiments.extracting import extract_recipe
    from .extraction.api import extract
    from .extraction.summary import Summary
    from .matching.search import Match, Searcher, open_search
    from .training.api import Trained, train

__all__ = [
    "Caption",
    "Captioned",
    "Compared",
    "Comparison",
    "Dataset",
    "Evaluation",
    "Example",
    "LoadedCaptioner",
    "Match",
    "Searcher",
    "Shot",
    "Summary",
    "Trained",
    "caption",
    "compare",
    "evaluate",
    "extract",
    "extract_recipe",
    "load_captioner",
    "open_dataset",
    "open_search",
    "train",
    "train_recipe",
]

__getattr__ = lazy_names(
    __name__,
    {
        ".captioning.api": "caption",
        ".captioning.loaded": "LoadedCaptioner load_captioner",
        ".captioning.results": "Caption Captioned Shot",
        ".dataset.examples": "Dataset Example open_dataset",
        ".evaluation.api": "Evaluation evaluate",
        ".comparison.api": "compare",
        ".comparison.results": "Comparison",
        ".experiments.comparing": "Compared train_recipe",
        ".experiments.extracting": "extract_recipe",
        ".extraction.api": "extract",
        ".extraction.summary": "Summary",
        ".matching.search": "Match Searcher open_search",
        ".training.api": "Trained train",
    },
)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
