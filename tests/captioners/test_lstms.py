"""The LSTM baselines against their descriptions, as loops over torch's own LSTM cell."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from support.small_models import FEATURE_WIDTH, random_videos
from support.tokens import END, FIRST_WORD, START, caption_batch
from vidcap.captioners.batches import VideoBatch
from vidcap.captioners.models.lstm.settings import LstmESettings
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.search import beam_search
from vidcap.captioners.settings import SearchSettings, Sizes

WIDTH = 6
SENTENCES = [[4, 5], [6, 7, 8, 9, 10], [11], [5, 5, 4], [9, 8], [6, 7, 4], [6, 7], [4, 5]]
VIDEO_INDEX = torch.tensor([3, 0, 3, 2, 0, 0, 2, 3])  # in no order, and video 1 has no caption


@pytest.fixture(params=["mp-lstm", "s2vt", "ta", "lstm-e"])
def model(request):
    torch.manual_seed(0)
    spec = model_spec(request.param)
    model = spec.build(spec.settings_class(WIDTH, 5), Sizes(FEATURE_WIDTH, 12, 8)).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(std=0.7)
        model.standardize.mean.normal_()
    return model


def cell(inputs, state, input_weights, bias, feedback):
    weights = {"weight_ih": torch.cat(input_weights, 1), "weight_hh": feedback}
    lstm = nn.LSTMCell(sum(map(len, inputs)), WIDTH)
    biases = {"bias_ih": bias, "bias_hh": 0 * bias}
    return torch.func.functional_call(lstm, weights | biases, (torch.cat(inputs), state))


def plain_run(model, features, words):
    """The logits of each step, and its attention."""
    frames, zeros = model.project(model.standardize(features)), torch.zeros(WIDTH)
    of_words, bias, feedback = model.word_gates.weight, model.word_gates.bias, model.decoder.feedback.weight
    embedded, state = [model.words.weight[word] for word in (START, *words)], (zeros, zeros)
    states, attention = [], []
    if hasattr(model, "lower"):
        lower, gates = state, model.frame_gates
        for frame, word in [(each, zeros) for each in frames] + [(zeros, each) for each in embedded]:
            lower = cell([frame], lower, [gates.weight], gates.bias, model.lower.feedback.weight)
            state = cell([lower[0], word], state, [model.lower_gates.weight, of_words], bias, feedback)
            states.append(state[0])
        return model.output(torch.stack(states[len(frames) :])), None
    for word in embedded:
        if hasattr(model, "attention"):
            parts = model.attention
            scores = [parts.score(torch.tanh(parts.key(frame) + parts.query(state[0]))) for frame in frames]
            attention.append(torch.cat(scores).softmax(0))
            inputs, weights = [word, attention[-1] @ frames], [of_words, feedback[:, WIDTH:]]
        else:
            inputs, weights = [word, frames.mean(0)], [of_words, model.video_gates.weight]
        state = cell(inputs, state, weights, bias, feedback[:, :WIDTH])
        states.append(state[0])
    return model.output(torch.stack(states)), torch.stack(attention) if attention else None


def batched_losses(model, videos):
    return model.loss(model.encode(videos), caption_batch(SENTENCES), VIDEO_INDEX).captions


def gradients(model, losses):
    return torch.autograd.grad((losses * torch.arange(1, len(losses) + 1)).sum(), list(model.parameters()))


def test_losses_and_gradients_equal_the_plain_loop(model):
    videos = random_videos(4)
    plain = torch.stack(
        [
            nn.functional.cross_entropy(
                plain_run(model, videos.features[video], words)[0],
                torch.tensor([*words, END]),
                reduction="sum",
            )
            for words, video in zip(SENTENCES, VIDEO_INDEX, strict=True)
        ]
    )
    batched = batched_losses(model, videos)
    assert_close(batched, plain)
    assert_close(gradients(model, batched), gradients(model, plain), atol=2e-4, rtol=1e-4)


def test_no_work_goes_to_padding_or_is_repeated_for_a_videos_captions(model):
    rows = {}
    for name, layer in model.named_children():
        layer.register_forward_hook(lambda _, inputs, out, name=name: rows.update({name: len(inputs[0])}))
    batched_losses(model, random_videos(4))
    pairs = zip(VIDEO_INDEX.tolist(), SENTENCES, strict=True)
    beginnings = {(video, *words[:at]) for video, words in pairs for at in range(len(words) + 1)}
    assert rows["output"] == rows["word_gates"] == len(beginnings)
    assert rows["project"] == 4
    assert rows.get("lower_gates", 13) == 6 + 4 + 3  # the longest caption of each video


@torch.no_grad()
def test_steps_follow_hypotheses_that_are_repeated_reordered_and_dropped(model):
    videos = random_videos(3)
    state, hypotheses = model.start(model.encode(videos)), [(video, []) for video in range(3)]
    for kept in ([2, 0, 0, 1], [3, 1, 2], [1, 1], [0]):
        logits, state = model.step(
            state, torch.tensor([words[-1] if words else START for _, words in hypotheses])
        )
        expected = [plain_run(model, videos.features[video], words)[0][-1] for video, words in hypotheses]
        assert_close(logits, torch.stack(expected))
        state = state.select(torch.tensor(kept))
        hypotheses = [(hypotheses[k][0], [*hypotheses[k][1], FIRST_WORD + at]) for at, k in enumerate(kept)]


@torch.no_grad()
def test_beam_1_is_greedy_and_a_batch_equals_its_videos_alone(model):
    videos = random_videos(5)
    for features, found in zip(
        videos.features, beam_search(model, videos, SearchSettings(1, 4)), strict=True
    ):
        logits = plain_run(model, features, found)[0]
        assert (logits[:-1, FIRST_WORD:].argmax(1) + FIRST_WORD).tolist() == found
        assert len(found) == 4 or logits[-1, END] > logits[-1, FIRST_WORD:].max()
    alone = [beam_search(model, VideoBatch(each[None]), SearchSettings(3))[0] for each in videos.features]
    assert beam_search(model, videos, SearchSettings(3)) == alone


@torch.no_grad()
def test_the_trace_holds_each_words_attention_if_there_is_any(model):
    video = random_videos(1)
    traced, plain = model.trace(video, [4, 7, 5]), plain_run(model, video.features[0], [4, 7, 5])[1]
    assert (
        traced is None if plain is None else traced.attention == pytest.approx(plain[:-1].numpy(), abs=1e-5)
    )


def test_bfloat16_is_close_to_float32(model):
    exact = batched_losses(model, random_videos(4))
    with torch.autocast("cpu", torch.bfloat16):
        fast = batched_losses(model, random_videos(4))
    assert_close(fast, exact, rtol=0.03, atol=0)
    ours, theirs = (torch.cat([g.flatten() for g in gradients(model, each)]) for each in (fast, exact))
    assert torch.cosine_similarity(ours, theirs, 0) > 0.99


def test_lstm_e_adds_the_distance_between_a_video_and_its_bag_of_words():
    model = (
        model_spec("lstm-e").build(LstmESettings(WIDTH, relevance=0.3), Sizes(FEATURE_WIDTH, 12, 8)).eval()
    )
    videos, plain = random_videos(4), 0
    for words, video in zip(SENTENCES, VIDEO_INDEX, strict=True):
        bag = torch.bincount(torch.tensor(words), minlength=12) / len(words)
        gap = model.project(model.standardize(videos.features[video].mean(0))) - bag @ model.words.weight
        plain = plain + 0.3 * gap.dot(gap) / WIDTH / len(SENTENCES)
    ours = model.loss(model.encode(videos), caption_batch(SENTENCES), VIDEO_INDEX).auxiliary
    assert_close(ours, plain)
    embeddings = [model.project.weight, model.words.weight]
    assert_close(torch.autograd.grad(ours, embeddings), torch.autograd.grad(plain, embeddings))
