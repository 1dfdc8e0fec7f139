import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from support.plain_tsa import PlainSentence, lstm, plain_losses
from support.tokens import END, FIRST_WORD, START, caption_batch
from support.tsa_inputs import SIZES, VARIANTS, batch_of, random_sentences, random_videos, small_tsa
from vidcap.artifacts.errors import InputError
from vidcap.captioners.models.tsa_ed.attention import Embedded, Normalizer
from vidcap.captioners.models.tsa_ed.merging import Hypothesis, roi_pool
from vidcap.captioners.models.tsa_ed.settings import TsaSettings
from vidcap.captioners.search import beam_search, candidates, with_contrast
from vidcap.captioners.settings import SearchSettings
from vidcap.parsing.transitions import LEFT, RIGHT, ROOT, SHIFT, oracle

LENGTHS, VIDEO_INDEX = (4, 1, 12, 7, 2, 9, 7, 3), [2, 0, 3, 0, 1, 2, 2, 3]


def gradients(model, objective):
    return dict(
        zip(dict(model.named_parameters()), torch.autograd.grad(objective, model.parameters()), strict=True)
    )


def batched_loss(model, features, videos, sentences, moves, video_index=VIDEO_INDEX):
    encoded = model.encode(batch_of(features, videos))
    return model.loss(encoded, caption_batch(sentences, moves), torch.tensor(video_index))


def assert_equals_the_twin(model, seed):
    random = np.random.default_rng(seed)
    inputs = *random_videos(random), *random_sentences(random, LENGTHS)
    loss = batched_loss(model, *inputs)
    plain, further = zip(*plain_losses(model, *inputs, VIDEO_INDEX), strict=True)
    close = {"rtol": 1e-4, "atol": 1e-5}
    torch.testing.assert_close(loss.captions, torch.stack(plain), **close)
    torch.testing.assert_close(loss.auxiliary + torch.zeros(()), sum(further) + torch.zeros(()), **close)
    ours = gradients(model, loss.captions.mean() + loss.auxiliary)
    torch.testing.assert_close(ours, gradients(model, sum(plain) / len(plain) + sum(further)), **close)
    assert all(gradient.abs().max() > 1e-4 for gradient in ours.values())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", VARIANTS)
def test_loss_and_gradients_equal_the_plain_twin(name, seed):
    assert_equals_the_twin(small_tsa(name, seed), seed)


@pytest.mark.parametrize("name", VARIANTS)
def test_so_do_those_of_the_papers_own_objective(name):
    assert_equals_the_twin(small_tsa(name, grounding_weight=0.0, normalize_candidates=False, segments=2), 5)


def test_so_do_those_of_training_mode_once_nothing_is_left_to_chance():
    model = small_tsa(dropout=0.0, encoder_dropout=0.0, segments=SIZES.rows, grounding_weight=0.3)
    assert_equals_the_twin(model.train(), 6)


def test_the_twins_lstm_is_torchs():
    ours, theirs = small_tsa().encoder, torch.nn.LSTMCell(8, 10)
    theirs.weight_ih, theirs.bias_ih, theirs.weight_hh = (
        ours.inputs.weight,
        ours.inputs.bias,
        ours.feedback.weight,
    )
    theirs.bias_hh.data.zero_()
    inputs, hidden, cell = torch.randn(8), torch.randn(10), torch.randn(10)
    torch.testing.assert_close(lstm(ours, inputs, [], hidden, cell), theirs(inputs, (hidden, cell)))


@pytest.mark.parametrize("name", VARIANTS)
def test_bfloat16_gives_nearly_the_same_loss(name):
    random, model = np.random.default_rng(0), small_tsa(name)
    inputs = *random_videos(random), *random_sentences(random, LENGTHS)
    with torch.autocast("cpu", torch.bfloat16):
        loss = batched_loss(model, *inputs)
    assert loss.captions.dtype == torch.float32
    assert loss.captions.sum().item() == pytest.approx(
        batched_loss(model, *inputs).captions.sum().item(), rel=0.05
    )
    assert all(
        each.isfinite().all() for each in gradients(model, loss.captions.sum() + loss.auxiliary).values()
    )


def replayed(model, features, video, words):
    """The twin after these words and its own predicted arcs, and its scores for the next word."""
    sentence = PlainSentence(model, features, video)
    for word in [*words, END]:
        sentence.predicted_arcs()
        scores = sentence.shift(word)
    return sentence, scores


@torch.no_grad()
@pytest.mark.parametrize("name", VARIANTS)
def test_beam_1_is_greedy(name):
    model, (features, videos) = small_tsa(name, 1), random_videos(np.random.default_rng(1))
    found = beam_search(model, batch_of(features, videos), SearchSettings(beam=1))
    for rows, video, caption in zip(features, videos, found, strict=True):
        words = []
        while len(words) < SIZES.longest_caption:
            scores = replayed(model, rows, video, words)[1]
            word = FIRST_WORD + int(scores[FIRST_WORD:].argmax())
            if words and scores[END] > scores[word]:
                break
            words.append(word)
        assert caption == words


@torch.no_grad()
@pytest.mark.parametrize("name", ["tsa-ed", "tsa-ed-flat"])
def test_a_contrast_also_reaches_the_clusters_and_their_merges(name):
    model, videos = small_tsa(name, 1), batch_of(*random_videos(np.random.default_rng(1)))
    found = candidates(model, videos, SearchSettings(contrast=1.5), n_best=5)
    stressed = with_contrast(model, videos, SearchSettings(contrast=1.5))
    assert {each.contrast for each in stressed.candidates} == {1.5}
    model.standardize.scale *= 1.5
    model.attention.value.weight *= 1.5
    for ours, plain in zip(found, candidates(model, videos, SearchSettings(), n_best=5), strict=True):
        assert ours == [(each.tokens, pytest.approx(each.score, abs=1e-4)) for each in plain]


@torch.no_grad()
@pytest.mark.parametrize("seed", range(3))
def test_hypotheses_that_fork_each_keep_a_stack_and_candidates_of_their_own(seed):
    random = np.random.default_rng(seed)
    model, (features, videos) = small_tsa(seed=seed), random_videos(random)
    state, beams = model.start(model.encode(batch_of(features, videos))), [(video, []) for video in range(4)]
    for _ in range(8):
        before, parent = copy.deepcopy([each.stack for each in state.hypotheses]), state
        logits, state = model.step(state, torch.tensor([[START, *words][-1] for _, words in beams]))
        assert [each.stack for each in parent.hypotheses] == before
        for (video, words), own, hypothesis in zip(beams, logits, state.hypotheses, strict=True):
            twin, scores = replayed(model, features[video], videos[video], words)
            torch.testing.assert_close(own.log_softmax(0), scores, rtol=1e-4, atol=1e-4)
            assert [item.word for item in hypothesis.stack] == twin.stack
        kept = random.integers(len(beams), size=7).tolist()
        state = state.select(torch.tensor(kept))
        beams = [(beams[at][0], [*beams[at][1], int(random.integers(FIRST_WORD, 14))]) for at in kept]
    assert len({hypothesis.stack for hypothesis in state.hypotheses}) > 1


@pytest.mark.parametrize("name", VARIANTS)
def test_a_caption_does_not_depend_on_the_other_videos_of_its_batch(name):
    model, (features, videos) = small_tsa(name, 2), random_videos(np.random.default_rng(2))
    alone = [
        beam_search(model, batch_of(features[[at]], [videos[at]]), SearchSettings())[0] for at in range(4)
    ]
    assert beam_search(model, batch_of(features, videos), SearchSettings()) == alone


@torch.no_grad()
@pytest.mark.parametrize("seed", range(6))
def test_a_trace_shows_the_twins_choices_and_one_whole_tree(seed):
    random = np.random.default_rng(seed)
    model, (features, videos) = small_tsa(seed=seed), random_videos(random, [12])
    ((words,), _) = random_sentences(random, [1 + 2 * seed])
    trace = model.trace(batch_of(features, videos), words)
    twin = PlainSentence(model, features[0], videos[0])
    for word, region, weight in zip(words, trace.attended, trace.weights, strict=True):
        twin.predicted_arcs()
        twin.shift(word)
        np.testing.assert_allclose(region.box, twin.boxes[twin.candidate_of[-1]])
        assert weight == pytest.approx(
            float(twin.looks[-1][1][twin.alive.index(twin.candidate_of[-1])]), abs=1e-4
        )
    twin.predicted_arcs()
    np.testing.assert_allclose([arc.region.box for arc in trace.arcs if arc.region], twin.boxes[13:])
    heads = [ROOT] * len(words)
    for arc in trace.arcs:
        heads[arc.child] = arc.head
    assert len(trace.arcs) == len(words) - 1 and len(oracle(heads)) == 2 * len(words)


@pytest.mark.parametrize(
    ("weights", "choice"), [([1.0], 0), ([0.6, 0.3, 0.1], 0), ([0.4, 0.1, 0.3, 0.2], 2), ([0.1, 0.9], 1)]
)
def test_the_whole_video_is_chosen_only_over_all_the_others_together(weights, choice):
    attention = small_tsa(attention_width=1).attention.requires_grad_(False)
    attention.score.weight.fill_(10)
    table = Embedded(torch.zeros(len(weights), 8), (torch.tensor(weights).log() / 10).atanh()[:, None])
    _, _, (weight, place) = attention(table, [np.arange(len(weights))], torch.zeros(1, 10))
    assert (place.item(), weight.item()) == (choice, pytest.approx(weights[choice], abs=1e-5))


def test_a_merge_worked_out_on_paper():
    boxes = np.array([[0, 0, 0, 8, 8, 8], [1, 1, 0, 2, 2, 4], [5, 0, 2, 6, 3, 6], [7, 7, 7, 8, 8, 8]]) / 8
    # The first and the third word point at the same cluster, and the last at the whole video.
    merged = Hypothesis(0).shift(1).shift(2).shift(1).arc(LEFT, boxes)
    (new,) = merged.merged
    assert new.box == (1 / 8, 0, 0, 6 / 8, 3 / 8, 6 / 8) and new.members == (1, 2)
    assert merged.removed == {1, 2} and merged.pointers == (new, new, new)
    again = merged.shift(0).arc(RIGHT, boxes)
    (newer,) = again.merged
    assert newer.box == (0, 0, 0, 1, 1, 1)
    assert again.removed == {1, 2} and again.pointers == (newer, newer, newer, 0)


@given(arrays(np.float16, (2, 3, 2, 4), elements=st.floats(-60000, 60000, width=16)))
def test_pooling_on_the_bits_equals_pooling_on_the_numbers(maps):
    expected = maps[:, 1:].astype(np.float32).max((1, 2)).mean(0)
    np.testing.assert_array_equal(roi_pool(maps, (0, 2, 1, 3, 0, 2)), expected)


@pytest.mark.parametrize(("name", "expected"), [("tsa-ed", [2]), ("tsa-ed-flat", [])])
def test_maps_are_read_only_for_a_merge_and_once_a_batch(name, expected):
    random, model, reads = np.random.default_rng(0), small_tsa(name), []
    batch = batch_of(*random_videos(random))
    counted = [
        replace(each, with_maps=lambda at=at, each=each: reads.append(at) or each.with_maps())
        for at, each in enumerate(batch.candidates)
    ]
    captions = caption_batch(*random_sentences(random, [1, 6, 8]))
    model.loss(model.encode(replace(batch, candidates=counted)), captions, torch.tensor([3, 2, 2]))
    assert reads == expected


def test_training_draws_each_frame_of_a_segment_and_captioning_takes_the_middle_one():
    model = small_tsa()
    assert model._segment_rows(1, 25)[:, 0].tolist() == [4, 12, 20]
    assert model._segment_rows(1, 1)[:, 0].tolist() == [0, 0, 0]
    drawn = [set(segment) for segment in model.train()._segment_rows(500, 25).tolist()]
    assert drawn == [set(range(8)), set(range(8, 16)), set(range(16, 25))]


def test_candidates_are_centred_on_all_that_training_has_seen():
    normalize, features = Normalizer(16), 100 * (torch.randn(50, 16) + torch.arange(16))
    for part in features.split([3, 40, 7]):
        normalize(part, learn=True)
    normalize(torch.randn(9, 16), learn=False)
    result = normalize(features, learn=False)
    torch.testing.assert_close(result.mean(0), torch.zeros(16), atol=1e-4, rtol=0)
    assert float(result.square().mean()) == pytest.approx(1, abs=1e-3)
    assert Normalizer(4)(torch.zeros(2, 4), learn=True).isfinite().all()


def test_the_predictor_is_scored_where_it_has_a_choice():
    model = small_tsa()
    model.predictor.output.bias.data[RIGHT] = 1e6
    moves = oracle(
        [1, 3, 3, ROOT, 5, 3]
    )  # with two words or more: LEFT, SHIFT, LEFT, LEFT, SHIFT, LEFT, RIGHT
    figures = model.validation_figures(caption_batch([[4, 5, 6, 7, 8, 9], [4]], [moves, [SHIFT, RIGHT]]))
    assert figures == {"transition_accuracy": 1 / 7, "commonest_move_accuracy": 4 / 7}
    assert model.validation_figures(caption_batch([[4]], [[SHIFT, RIGHT]])) == {}


@pytest.mark.parametrize("name", VARIANTS)
def test_every_parameter_is_in_one_group_with_its_own_rate(name):
    model = small_tsa(name, predictor_learning_rate=0.25)
    rates = [(id(each), group["lr"]) for group in model.parameter_groups(1.0) for each in group["params"]]
    special = {"predictor": 0.25} | ({} if name == "tsa-ed-global" else {"frames": 0.1, "encoder": 0.1})
    expected = [(id(each), special.get(key.split(".")[0], 1.0)) for key, each in model.named_parameters()]
    assert sorted(rates) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [("lstm_width", 0), ("segments", 0), ("encoder_dropout", 1.0), ("grounding_weight", -1.0)],
)
def test_an_unusable_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        TsaSettings(**{name: value})
