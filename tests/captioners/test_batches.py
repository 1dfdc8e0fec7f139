from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vidcap.artifacts import InputError
from vidcap.artifacts.records import Candidates
from vidcap.captioners.layers.standardizer import Standardizer
from vidcap.captioners.loader import VideoLoader, choose_rows, join_features
from vidcap.captioners.training.examples import Examples
from vidcap.parsing.tokenizers import WordTokenizer


def numbered(counts):
    """Each caption is its video's id and its own number."""
    captions = {
        f"v{video}": [(f"v{video}", str(n)) for n in range(count)] for video, count in enumerate(counts)
    }
    sentences = [each for some in captions.values() for each in some]
    texts = {video: list(map(" ".join, some)) for video, some in captions.items()}
    vocabulary = WordTokenizer.fit(list(map(" ".join, sentences)), None)
    return Examples.of(texts, vocabulary, {each: [int(each[1])] for each in sentences}), vocabulary


@given(st.lists(st.integers(1, 9), min_size=1, max_size=8), st.integers(1, 12), st.integers(1, 5))
def test_an_epoch_gives_each_caption_once_with_its_own_video(counts, batch_size, per_video):
    examples, vocabulary = numbered(counts)
    batches, seen = examples.shuffled(batch_size, per_video, np.random.default_rng(0)), Counter()
    for chosen in batches:
        ids, captions, video_index = examples.take(chosen, vocabulary.special, torch.device("cpu"))
        assert len(set(ids)) == len(ids)
        for sentence, moves, index in zip(captions.sentences, captions.transitions, video_index, strict=True):
            video, number = vocabulary.decode(sentence).split()
            assert (video, [int(number)]) == (ids[index], moves)
            seen[video, number] += 1
    assert list(seen.values()) == [1] * sum(counts)
    sizes = list(map(len, batches))
    assert max(sizes) <= min(batch_size, min(sizes) + 1)


def test_captions_share_encoder_passes_in_groups_that_change():
    examples, _ = numbered([20] * 64)
    groups = []
    for seed in (0, 1):
        batches = examples.shuffled(64, 4, np.random.default_rng(seed))
        assert all(8 < len(set(examples.video[each])) <= 16 for each in batches)
        groups.append({frozenset(run) for run in np.concatenate(batches).reshape(-1, 4)})
    assert len(groups[0] & groups[1]) < 5


def test_features_of_any_lengths_are_joined_row_by_row():
    long, short = np.arange(9.0)[:, None], np.array([[10.0, 20.0], [11.0, 21.0]])
    joined = join_features("v", [long, short], 4)
    assert joined.tolist() == [[0, 10, 20], [3, 10, 20], [5, 11, 21], [8, 11, 21]]
    assert joined.dtype == np.float32


@pytest.mark.parametrize("bad", [np.full((2, 3), np.nan), np.full((2, 3), np.inf), np.zeros((0, 3))])
def test_unusable_features_are_refused_by_name(bad):
    with pytest.raises(InputError, match="clip7"):
        join_features("clip7", [bad], 2)


@pytest.mark.parametrize(("lengths", "rows"), [([40, 40], 40), ([1], 1), ([40, 41], 25), ([900, 900], 100)])
def test_rows_follow_the_cache(lengths, rows):
    assert choose_rows(lengths) == rows


class Counted(dict):
    """Makes up a 100-byte array for any id."""

    def __getitem__(self, video_id):
        self[video_id] = self.get(video_id, 0) + 1
        return np.full((5, 5), ord(video_id), np.float32)


@pytest.mark.parametrize(("memory_bytes", "reads"), [(300, [1, 1, 1]), (200, [1, 2, 1]), (0, [3, 2, 1])])
def test_the_loader_keeps_no_more_than_its_memory(memory_bytes, reads):
    features = Counted()
    loader = VideoLoader([features], None, rows=5, memory_bytes=memory_bytes)
    assert loader.batch("abacab").features[:, 0, 0].tolist() == list(b"abacab")
    assert list(features.values()) == reads


def test_maps_are_read_only_when_asked_for_and_count_against_memory():
    asked = []

    def read(video_id, maps):
        asked.append((video_id, maps))
        small = np.zeros((1, 6), np.float32)
        return Candidates(small, small, np.zeros((1000 * maps, 1, 1, 1), np.float16), small[0])

    first, second = VideoLoader([Counted()], read, rows=5, memory_bytes=2 * 3000).batch("ab").candidates
    assert asked == [("a", False), ("b", False)]
    for each in (first, first, second, first):
        assert len(each.with_maps().maps) == 1000
    assert asked[2:] == [("a", True), ("b", True), ("a", True)]


def test_each_joined_feature_gets_mean_0_and_variance_1():
    torch.manual_seed(0)
    parts = [
        1000 + torch.randn(6, 4, 3) * torch.tensor([1, 2, 3]),
        torch.randn(6, 4, 2) / 1e6,
        torch.ones(6, 4, 1),
    ]
    features, standardize = torch.cat(parts, -1), Standardizer(6)
    standardize.fit(features, [3, 2, 1])
    large, tiny, constant = standardize(features).flatten(0, 1).split([3, 2, 1], 1)
    for part in (large, tiny):
        assert part.mean(0).abs().max() < 1e-3
        assert part.square().mean().item() == pytest.approx(1, abs=1e-3)
    assert large[:, 2].std() > 2 * large[:, 0].std()
    assert not constant.any()
