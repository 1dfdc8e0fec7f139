"""ROUGE-L (Lin, 2004) as the COCO toolkit has it: the best precision and the best recall, apart."""

from collections.abc import Sequence

_BETA = 1.2


def rouge_l(prediction: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The longest common subsequences come from Hyyrö's (2004) bit-parallel rule, a word a step."""
    prediction = prediction or [""]  # to the toolkit, an empty sentence is one empty word
    places: dict[str, int] = {}
    for index, word in enumerate(prediction):
        places[word] = places.get(word, 0) | 1 << index
    full = (1 << len(prediction)) - 1
    longest, recall = 0, 0.0
    for reference in references:
        reference = reference or [""]
        row = full
        for word in reference:
            if word in places:
                matches = row & places[word]
                row = (row + matches) | (row - matches)
        common = len(prediction) - (row & full).bit_count()
        if common > longest:
            longest = common
        if common > recall * len(reference):
            recall = common / len(reference)
    precision = longest / len(prediction)
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision) if longest else 0.0
