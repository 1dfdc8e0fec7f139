"""Self-contained HTML pages. They are built as trees, so text can never be read as markup."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from ...artifacts.files import write_atomically
from ..console import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"  # so it makes no request


def tag(name: str, *children: Element | str, **attributes: str | float) -> Element:
    """`name` may carry classes, as in "p.note". In an attribute's name, _ stands for -."""
    name, *classes = name.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        element.set(key.replace("_", "-"), printable(value) if isinstance(value, str) else f"{value:g}")
    for child in children:
        if not isinstance(child, str):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def section(heading: str, note: str, *children: Element) -> Element:
    return tag("section", tag("h2", heading), tag("p.note", note), *children)


def save_page(path: Path, title: str, body: Iterable[Element], script: str = "") -> None:
    """The browser will run `script`, and no other."""
    policy = _POLICY
    if script:
        policy += (
            f"; script-src 'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
        )
        (element := Element("script")).text = script
        body = [*body, element]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", files(__name__.rpartition(".")[0]).joinpath("page.css").read_text("utf-8")),
    )
    page = tostring(tag("html", head, tag("body", *body), lang="en"), encoding="unicode", method="html")
    write_atomically(path, f"<!doctype html>\n{page}\n".encode())
