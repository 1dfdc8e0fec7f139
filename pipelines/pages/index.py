"""The page that lists a folder's explanation pages."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from ...parsing.wording import counted
from .markup import save_page, tag


def write_index(path: Path, pages: Mapping[str, Path], captions: Mapping[str, str]) -> None:
    """Both are by id. The pages lie beside `path`."""
    rows = (
        tag("li", tag("a", tag("bdi", id_), href=f"./{quote(page.name)}"), ": ", tag("bdi", captions[id_]))
        for id_, page in pages.items()
    )
    title = f"Explanations of {counted(len(pages), 'caption')}"
    save_page(path, title, [tag("h1", title), tag("ul", *rows)])
