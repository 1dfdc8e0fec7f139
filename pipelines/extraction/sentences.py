"""Having the cache's captions parsed: each distinct sentence once."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...artifacts.cache import Cache
from ...artifacts.errors import InputError
from ...artifacts.manifests import Outcome
from ...artifacts.transitions import Sentence, read_transitions, store_parses
from ...artifacts.variants import Variant
from ...parsing.tokens import words
from ...parsing.transitions import oracle
from ..console import progress
from ..sources.shards import Shard
from ..workers.runner import Runner
from ..workers.tasks import Task
from .job import Worker
from .summary import Summary
from .video_tasks import versions

_BATCH_SENTENCES = 2000


@dataclass(frozen=True)
class ParseTask(Task):
    variant: Variant
    sentences: list[Sentence]

    def run(self, opened: Worker, beat: Callable[[], None]) -> Outcome:
        beat()
        heads, provenance = opened.parser(self.sentences), {"versions": versions("vidcap", "spacy")}
        moves = list(map(oracle, heads))
        store_parses(Cache(opened.job.cache), self.variant, self.sentences, heads, moves, provenance)
        return Outcome("ok")


class ParsePlan:
    def __init__(self, cache: Cache, variant: Variant, captions: Iterable[str], shard: Shard) -> None:
        self.variant = variant
        cache.add_variant(variant)
        sentences = {tuple(words(caption)) for caption in set(captions)} - {()}
        new = sorted(
            each
            for each in sentences - read_transitions(cache, variant).keys()
            if shard.holds(" ".join(each))
        )
        self._count = len(new)
        self.waiting: deque[Task] = deque(
            ParseTask(variant, new[start : start + _BATCH_SENTENCES])
            for start in range(0, len(new), _BATCH_SENTENCES)
        )

    def run(self, runner: Runner, summary: Summary) -> None:
        with progress("Parsing", self._count, "sentences") as advance:
            for task, outcome in runner.run(self.waiting):
                assert isinstance(task, ParseTask)
                if outcome.status == "failed":
                    raise InputError(f"the captions could not be parsed: {outcome.cause}")
                summary.sentences_parsed += len(task.sentences)
                advance(len(task.sentences))
