import math
from collections import Counter

import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider
from torch.testing import assert_close

from support.small_models import WORD_MODELS
from support.tokens import END, FIRST_WORD, START
from support.tsa_inputs import SIZES, SMALL, batch_of, random_videos, small_tsa
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.training.self_critical import SelfCritical, write
from vidcap.parsing.tokenizers import WordTokenizer

VOCABULARY = WordTokenizer("abcdefghij")
IDS = ["w", "x", "y", "z"]


def random_references(random):
    return {
        each: [tuple(random.choice(list("abcdefghijk"), random.integers(1, 9))) for _ in range(3 + at)]
        for at, each in enumerate(IDS)
    }


def learner_of(references, tokenizer=VOCABULARY):
    return SelfCritical({each: list(map(" ".join, some)) for each, some in references.items()}, tokenizer)


def toolkit_reward(references, video_id, words, ended):
    theirs = {each: [" ".join([*one, "END"]) for one in sentences] for each, sentences in references.items()}
    ours = {each: [" ".join([*words, "END"] if ended else words)] for each in references}
    return Cider().compute_score(theirs, ours)[1][IDS.index(video_id)]


@pytest.mark.parametrize("seed", range(5))
def test_the_reward_is_the_toolkits_cider_with_the_end_as_a_word(seed):
    random = np.random.default_rng(seed)
    references, video = random_references(random), IDS[seed % 4]
    known = references[video][0]
    captions = [(known, True), (known, False), (known * 2, True), (("q",), True), (references["z"][1], True)]
    expected = [toolkit_reward(references, video, *each) for each in captions]
    tokenizer = WordTokenizer("abcdefghijkq")
    tokens = [tokenizer.encode(" ".join(words)) + [END] * ended for words, ended in captions]
    assert learner_of(references, tokenizer).rewards([video] * len(tokens), tokens) == pytest.approx(expected)
    assert expected[0] > expected[1]


def small(name):
    spec = MODELS[name]
    wanted = SMALL | {"width": 6, "heads": 2, "dropout": 0.0, "feature_dropout": 0.0, "segments": SIZES.rows}
    torch.manual_seed(0)
    model = spec.build(
        spec.settings_class(**{k: v for k, v in wanted.items() if hasattr(spec.settings_class, k)}), SIZES
    )
    for module in model.modules():  # running statistics would move between the batch and its twin
        if hasattr(module, "normalize"):
            module.normalize = None
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(std=0.4)
    return model


def step_by_step(model, video, tokens=None):
    """One caption alone: the greedy one, or the given one. With its log-probability among those allowed."""
    state, written, total = model.start(model.encode(video)), [], 0
    while END not in written and len(written) <= SIZES.longest_caption:
        logits, state = model.step(state, torch.tensor([written[-1] if written else START]))
        allowed = [END] * bool(written) + list(range(FIRST_WORD, SIZES.vocabulary))
        written.append(tokens[len(written)] if tokens else allowed[logits[0, allowed].argmax()])
        total = total + logits[0, written[-1]] - logits[0, allowed].logsumexp(0)
    return written, total


@pytest.mark.parametrize("name", WORD_MODELS)
def test_the_objective_and_its_gradient_equal_one_caption_at_a_time(name):
    random, model = np.random.default_rng(0), small(name)
    references, (features, candidates) = random_references(random), random_videos(random)
    videos, index = batch_of(features, candidates), torch.tensor([2, 0, 2, 3, 1, 0])
    torch.manual_seed(1)
    objective = learner_of(references)(model, IDS, videos, index)
    torch.manual_seed(1)
    samples = write(model.train(), videos, index, sample=True).tokens

    def reward(video, tokens):
        words = VOCABULARY.decode([each for each in tokens if each != END]).split()
        return toolkit_reward(references, IDS[video], words, END in tokens)

    plain, rewards = 0, 0
    for tokens, video in zip(samples, index.tolist(), strict=True):
        alone = batch_of(features[video][None], [candidates[video]])
        advantage = reward(video, tokens) - reward(video, step_by_step(model.eval(), alone)[0])
        plain = plain - float(advantage) * step_by_step(model, alone, tokens)[1] / sum(map(len, samples))
        rewards += reward(video, tokens)
    assert plain != 0
    assert_close(objective.value, plain)
    assert objective.figures["sampled_reward"] == pytest.approx(rewards)
    ours, theirs = (
        torch.autograd.grad(each, list(model.parameters()), materialize_grads=True)
        for each in (objective.value, plain)
    )
    assert_close(ours, theirs)


@torch.no_grad()
def test_samples_follow_the_models_probabilities():
    model, (features, _) = small("tdconved").eval(), random_videos(np.random.default_rng(0))
    written = write(model, batch_of(features, []), torch.zeros(4000, dtype=torch.long), sample=True)
    tokens, count = Counter(map(tuple, written.tokens)).most_common(1)[0]
    expected = 4000 * math.exp(written.log_probabilities[written.tokens.index(list(tokens))])
    assert abs(count - expected) < 4 * math.sqrt(expected) and expected > 30
    assert all(each[0] != END and min(set(each) - {END}) >= FIRST_WORD for each in written.tokens)


def test_with_dropout_and_running_statistics_tsa_ed_learns_all_but_its_transitions():
    random, model = np.random.default_rng(0), small_tsa()
    learner = learner_of(random_references(random))
    learner(model, IDS, batch_of(*random_videos(random)), torch.arange(4).repeat(2)).value.backward()
    still = {name.split(".")[0] for name, each in model.named_parameters() if each.grad is None}
    assert still == {"predictor", "grounding"}


def test_nan_reaches_the_trainer_as_a_loss():
    model, (features, _) = small("mp-lstm"), random_videos(np.random.default_rng(0))
    learner = learner_of(random_references(np.random.default_rng(0)))
    assert learner(model, IDS, batch_of(features * math.nan, []), torch.arange(4)).value.isnan()


@pytest.mark.parametrize("name", WORD_MODELS)
def test_bfloat16_gives_a_gradient_to_the_same_weights(name):
    random, model = np.random.default_rng(0), small(name)
    learner = learner_of(random_references(random))
    given, moved = (model, IDS, batch_of(*random_videos(random)), torch.arange(4).repeat(3)), []
    for enabled in (False, True):
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            value = learner(*given).value
        value.backward()
        moved.append({key for key, each in model.named_parameters() if each.grad is not None})
        assert all(model.get_parameter(key).grad.isfinite().all() for key in moved[-1])
    assert moved[0] == moved[1] and "output.weight" in moved[1]


@pytest.mark.parametrize("name", ["tdconved", "mp-lstm", "s2vt", "ta"])
def test_with_dropout_a_sample_is_scored_by_the_distribution_it_was_drawn_from(name):
    model, (features, _) = small(name).train(), random_videos(np.random.default_rng(0))
    model.dropout.p = model.feature_dropout.p = 0.5
    written = []
    for at_once in (True, False):  # without a gradient, the scores are those of the steps that drew the words
        torch.manual_seed(0)
        with torch.set_grad_enabled(at_once):
            written.append(write(model, batch_of(features, []), torch.arange(4).repeat(10), sample=True))
    assert written[0].tokens == written[1].tokens and model.training
    assert {each[-1] == END for each in written[0].tokens} == {True, False}
    assert_close(written[0].log_probabilities, written[1].log_probabilities)
