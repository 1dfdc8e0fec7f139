"""A stage is one line in the table, and one function runs any of them, with no cache."""

from dataclasses import dataclass
from types import SimpleNamespace

from support.videos import write_numbered
from vidcap.artifacts.stages import Source
from vidcap.pipelines.config import Config
from vidcap.pipelines.extraction.request import read_sections
from vidcap.pipelines.stages import records
from vidcap.pipelines.stages.keys import stage_variant
from vidcap.pipelines.stages.table import STAGES, Stage


@dataclass
class Counter:
    given: object
    count: int = 0

    def begin(self, timeline):
        return range(0, timeline.frame_count, 2)

    def feed(self, index, frame):
        self.count += 1

    def finish(self):
        return self.count, dict(self.given.records)


def test_new_stages_share_decodes_and_get_what_they_derive_from(tmp_path, monkeypatch):
    def doubling(given):
        return SimpleNamespace(finish=lambda: 2 * given.records["first"][0])

    monkeypatch.setitem(STAGES, "first", Stage("", tuple, ("decode",), Counter))
    monkeypatch.setitem(STAGES, "beside", Stage("", tuple, ("decode",), Counter))
    monkeypatch.setitem(STAGES, "double", Stage("", int, (), doubling, "first", decodes=False))
    monkeypatch.setitem(STAGES, "last", Stage("", tuple, (), Counter, "double"))
    decodes, decode = [], records.decode
    monkeypatch.setattr(records, "decode", lambda *given: decodes.append(len(given[1])) or decode(*given))

    last, beside = (stage_variant(kind, read_sections(Config({})), "", {}, {}) for kind in ("last", "beside"))
    source = Source(str(write_numbered(tmp_path / "a.mp4", 10)))
    made = {
        each.variant.kind: each.record for each in records.make_records(source, [*last.lineage, beside], {})
    }
    assert made == {
        "first": (5, {}),
        "beside": (5, {}),
        "double": 10,
        "last": (5, {"first": (5, {}), "double": 10}),
    }
    assert decodes == [2, 1] and list(tmp_path.iterdir()) == [tmp_path / "a.mp4"]
