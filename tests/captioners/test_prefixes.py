import torch
from hypothesis import given
from hypothesis import strategies as st

from support.tokens import START
from vidcap.captioners.prefixes import Prefixes

CAPTIONS = st.lists(
    st.tuples(st.integers(0, 2), st.lists(st.integers(4, 5), min_size=1, max_size=5)), min_size=1, max_size=9
)


def spell(prefixes, index):
    parent, word = int(prefixes.parent[index]), int(prefixes.word[index])
    return (int(prefixes.video[index]), word) if parent < 0 else (*spell(prefixes, parent), word)


@given(CAPTIONS)
def test_each_step_reads_its_own_beginning_and_none_is_held_twice(captions):
    videos, targets = zip(*captions, strict=True)
    prefixes = Prefixes.of(targets, videos, START, torch.device("cpu"))
    spelt = [spell(prefixes, index) for index in range(len(prefixes.word))]
    wanted = [(video, START, *words[:at]) for video, words in captions for at in range(len(words))]
    assert [spelt[index] for index in prefixes.of_step] == wanted
    assert sorted(spelt) == sorted(set(wanted))
    assert prefixes.targets.tolist() == [word for words in targets for word in words]
    assert prefixes.length.tolist() == sorted(len(each) - 2 for each in spelt)
    assert prefixes.length.bincount().tolist() == prefixes.counts

    for own, window in zip(spelt, prefixes.windows(3).tolist(), strict=True):
        ancestors = [own[: len(own) - back] if len(own) - back > 1 else None for back in (2, 1, 0)]
        assert [spelt[index] if index >= 0 else None for index in window] == ancestors

    shorter = [(video,) for video in range(3)]
    for length, parents in enumerate(prefixes.parents_by_length()):
        level = [each for each in spelt if len(each) == length + 2]
        assert [shorter[index] for index in parents] == [each[:-1] for each in level]
        shorter = level
