"""One id for each video, where files that are read together name it in several ways."""

from collections import defaultdict

from .formats.contents import Contents
from .ids import plain_id, without_extension
from .text import error_at
from .wording import quoted


def unify_ids(files: list[Contents]) -> dict[str, str]:
    """Rename the files' videos in place, and return the other names that they had."""
    mapped: dict[str, str] = {}  # a mapping file speaks for all files
    for found in files:
        for alias, id_ in {} if found.captions else found.aliases.items():
            if mapped.setdefault(alias, id_) != id_:
                raise error_at(found.path, None, f"{quoted(alias)} names another video in an earlier file.")
    # COCO's numbers may start again in each file, so they reach only files that have no captions.
    aliases, clashes = dict(mapped), set()
    for found in files:
        clashes |= {alias for alias, id_ in found.aliases.items() if aliases.setdefault(alias, id_) != id_}
    aliases = {alias: plain_id(id_) for alias, id_ in aliases.items() if alias not in clashes}

    captioned = set()
    for found in files:
        others = mapped if any(found.captions.values()) else aliases
        aliases |= _rename(found, {id_: _known_as(id_, found.aliases, others) for id_ in found.captions})
        captioned.update(id_ for id_, texts in found.captions.items() if texts)
    # `a.avi` is `a`, unless there is an `a.mp4` too.
    longer = defaultdict(list)
    for id_ in captioned:
        if (bare := without_extension(id_)) != id_ and bare in captioned:
            longer[bare].append(id_)
    if same := {ids[0]: bare for bare, ids in longer.items() if len(ids) == 1}:
        for found in files:
            _rename(found, same)
        aliases = {alias: same.get(id_, id_) for alias, id_ in aliases.items()} | same
    return {alias: id_ for alias, id_ in aliases.items() if alias not in clashes}


def _known_as(id_: str, own: dict[str, str], others: dict[str, str]) -> str:
    id_ = own.get(id_, id_)
    if others:
        id_ = others.get(id_) or others.get(without_extension(id_)) or id_
    return plain_id(id_)


def _rename(found: Contents, names: dict[str, str]) -> dict[str, str]:
    if changes := {old: new for old, new in names.items() if old != new}:
        found.rename(changes)
    return changes
