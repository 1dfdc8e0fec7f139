"""Reads back what an explanation page says."""

from html.parser import HTMLParser
from types import SimpleNamespace


class _Elements(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found = []

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


def elements(path):
    """Each element's name and attributes."""
    parser = _Elements()
    parser.feed(path.read_text(encoding="utf-8"))
    return parser.found


def attended(path):
    """For each word of a TSA-ED page, the clusters in its candidate, and whether that spans the video."""
    return [
        SimpleNamespace(
            clusters=[int(each) for each in found["data-clusters"].split()],
            whole=[float(each) for each in found["data-box"].split()] == [0, 0, 0, 1, 1, 1],
        )
        for _, found in elements(path)
        if "data-box" in found
    ]
