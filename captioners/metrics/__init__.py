"""Caption scores, equal to the COCO toolkit's."""

from .scoring import CiderD, Scores, score

__all__ = ["CiderD", "Scores", "score"]
