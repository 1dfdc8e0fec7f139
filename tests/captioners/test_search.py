import itertools
import math

import pytest
import torch

from support.small_models import VARIANTS, random_videos, small_model
from support.tokens import END, FIRST_WORD, PAD, START, UNKNOWN, caption_batch
from vidcap.captioners.batches import LazyCandidates, VideoBatch
from vidcap.captioners.search import beam_search, candidates, with_contrast
from vidcap.captioners.settings import SearchSettings


def each_video(videos):
    return [VideoBatch(features[None]) for features in videos.features]


@torch.no_grad()
def continuations(model, video, words, limit):
    """The allowed next tokens with their log-probabilities, from the whole caption and no kept state."""
    logits, _ = model.teacher_forced(model.encode(video), caption_batch([words]), torch.tensor([0]))
    scores = logits[-1].log_softmax(-1).tolist()
    allowed = [END] * bool(words) + list(range(FIRST_WORD, len(scores))) * (len(words) < limit)
    return {token: scores[token] for token in allowed}


def greedy(model, video, limit):
    words = []
    while True:
        scores = continuations(model, video, words, limit)
        if (word := max(scores, key=scores.get)) == END:
            return words
        words.append(word)


def plain_beam_search(model, video, beam, limit, penalty):
    live, finished = [(0.0, [])], []
    while live:
        longer = [
            (score + more, [*words, token])
            for score, words in live
            for token, more in continuations(model, video, words, limit).items()
        ]
        kept = sorted(longer, reverse=True)[:beam]
        finished += [(score / len(words) ** penalty, words[:-1]) for score, words in kept if words[-1] == END]
        live = [each for each in kept if each[1][-1] != END]
    return max(finished)[1]


def model_that_ends_now_and_then(name="tdconved", **options):
    model = small_model(name, offsets=0.3, **options)
    with torch.no_grad():
        model.output.weight *= 0.5
        model.output.bias[END] += 0.5
    return model


@pytest.mark.parametrize("name", VARIANTS)
def test_beam_1_is_greedy(name):
    model, videos = model_that_ends_now_and_then(name), random_videos(12)
    found = beam_search(model, videos, SearchSettings(beam=1, length_penalty=1.0))
    assert found == [greedy(model, video, 8) for video in each_video(videos)]
    assert len(set(map(tuple, found))) > 2


@pytest.mark.parametrize(("beam", "penalty"), [(2, 0.0), (5, 0.0), (3, 0.7), (5, 1.0), (20, 1.0)])
def test_a_batch_equals_one_video_at_a_time_with_no_state(beam, penalty):
    model, videos = model_that_ends_now_and_then(seed=beam), random_videos(6)
    found = beam_search(model, videos, SearchSettings(beam, 6, penalty))
    assert found == [plain_beam_search(model, video, beam, 6, penalty) for video in each_video(videos)]


def test_a_short_lookahead_takes_fewer_steps_and_a_long_one_changes_nothing():
    model, videos, steps = model_that_ends_now_and_then(), random_videos(6), []
    with torch.no_grad():
        model.output.bias[END] += 2
    model.output.register_forward_hook(lambda *_: steps.append(None))

    def search(lookahead):
        steps.clear()
        return beam_search(model, videos, SearchSettings(5, 40, 1.0, lookahead)), len(steps)

    (found, count), (quick, fewer) = search(None), search(2)
    assert search(40) == (found, count) and fewer < count and all(quick)


@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_a_wide_beam_finds_the_best_of_all_captions(penalty):
    model, videos = model_that_ends_now_and_then(vocabulary=7), random_videos(5)
    every = [list(each) for n in (1, 2, 3) for each in itertools.product(range(FIRST_WORD, 7), repeat=n)]
    steps, first = torch.tensor([len(each) + 1 for each in every]), torch.zeros(len(every), dtype=torch.long)
    costs = [
        model.loss(model.encode(video), caption_batch(every), first).captions / steps**penalty
        for video in each_video(videos)
    ]
    assert beam_search(model, videos, SearchSettings(100, 3, penalty)) == [
        every[each.argmin()] for each in costs
    ]
    ranked = candidates(model, videos, SearchSettings(100, 3, penalty), 7)
    assert [[each.tokens for each in found] for found in ranked] == [
        [every[at] for at in each.argsort()[:7]] for each in costs
    ]


def test_n_best_widens_a_narrower_beam():
    model, videos = model_that_ends_now_and_then(), random_videos(4)
    found = candidates(model, videos, SearchSettings(beam=1), 6)
    assert found == candidates(model, videos, SearchSettings(beam=6), 6) and set(map(len, found)) == {6}


def test_unlikely_short_captions_do_not_crowd_out_a_likely_long_one():
    class Confident:
        """Sure of eight words, and its second choice is always to end."""

        sizes, position = small_model().sizes, 0
        encode = start = select = lambda self, given: self

        def step(self, state, words):
            logits = torch.zeros(len(words), 12)
            logits[:, END], logits[:, FIRST_WORD + self.position if self.position < 8 else END] = 10, 20
            self.position += 1
            return logits, self

    assert beam_search(Confident(), random_videos(1), SearchSettings(5, None, 0.0)) == [
        list(range(FIRST_WORD, 12))
    ]


@pytest.mark.parametrize("favourite", [PAD, START, UNKNOWN, END])
def test_captions_hold_words_only_and_at_least_one(favourite):
    model = small_model()
    with torch.no_grad():
        model.output.bias[favourite] = 200
    for words in beam_search(model, random_videos(4), SearchSettings()):
        assert words and min(words) >= FIRST_WORD


@pytest.mark.parametrize(("max_words", "length"), [(None, 8), (1, 1), (11, 11)])
def test_a_model_that_never_ends_stops_at_the_limit(max_words, length):
    model = small_model()
    with torch.no_grad():
        model.output.bias[END] = -200
    assert {len(each) for each in beam_search(model, random_videos(3), SearchSettings(5, max_words))} == {
        length
    }


def test_a_video_of_nan_does_not_disturb_the_others():
    model, videos = model_that_ends_now_and_then(), random_videos(3)
    first, _, last = beam_search(model, videos, SearchSettings())
    videos.features[1] = math.nan
    assert beam_search(model, videos, SearchSettings()) == [first, [], last]


@pytest.mark.parametrize("contrast", [0.5, 1.3, 3.0])
def test_a_contrast_equals_a_model_whose_standardized_features_are_so_much_larger(contrast):
    model, videos = model_that_ends_now_and_then(), random_videos(12)
    plain = beam_search(model, videos, SearchSettings())
    found = beam_search(model, videos, SearchSettings(contrast=contrast))
    model.standardize.scale *= contrast
    assert found == beam_search(model, videos, SearchSettings()) != plain


def test_a_video_with_a_caption_of_over_half_the_probability_gets_no_contrast():
    model, videos = small_model(offsets=0.3, vocabulary=FIRST_WORD + 2, longest=3), random_videos(24)
    with torch.no_grad():
        model.output.weight *= 8
        model.output.bias[[PAD, START, UNKNOWN]] = -1e3
    sure = []
    for video in each_video(videos):
        tokens = [*greedy(model, video, 3), END]
        steps = (continuations(model, video, tokens[:at], 3)[token] for at, token in enumerate(tokens))
        sure.append(sum(steps) > math.log(0.5))
    assert any(sure) and not all(sure)
    videos = VideoBatch(videos.features, [LazyCandidates(None, None, None)] * len(sure))
    stressed = with_contrast(model, videos, SearchSettings(contrast=2))
    assert [each.contrast for each in stressed.candidates] == [1 if each else 2 for each in sure]
    assert [
        after.equal(before) for after, before in zip(stressed.features, videos.features, strict=True)
    ] == sure
