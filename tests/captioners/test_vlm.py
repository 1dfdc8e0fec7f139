"""The packed language model against transformers' own, given one caption at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from support.plain_vlm import packed_and_plain
from support.smolvlm import MARKS, tiny_smolvlm
from vidcap.captioners.batches import VideoBatch
from vidcap.captioners.models.vlm.language import LanguageModel
from vidcap.captioners.models.vlm.model import Vlm
from vidcap.captioners.models.vlm.settings import VlmSettings
from vidcap.captioners.models.vlm.untrained import OneSentence
from vidcap.captioners.search import beam_search, candidates
from vidcap.captioners.settings import SearchSettings, Sizes
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.self_critical import write
from vidcap.parsing.pretrained_tokenizer import PretrainedTokenizer

VIDEOS = VideoBatch(torch.randn(3, 2, 64, generator=torch.Generator().manual_seed(0)))


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return PretrainedTokenizer.at(tiny_smolvlm(tmp_path_factory.mktemp("base")))()


def sizes(tokenizer):
    return Sizes(64, len(tokenizer), 12, rows=2, tokens=tokenizer.special)


@pytest.mark.parametrize("adapt", ["attention", "all"])
def test_the_packed_loss_and_gradients_are_those_of_one_caption_at_a_time(tokenizer, adapt):
    model = Vlm(VlmSettings(prompt="Who?", adapt=adapt), sizes(tokenizer), tokenizer)
    captions = [(2, "a cat"), (0, "a cat runs"), (2, "a car"), (2, "a cat"), (0, "é"), (2, "a cat sits")]

    def context(frames):
        picture = "<fake_token_around_image><global-img>" + "<image>" * 4 + "<fake_token_around_image>"
        return f"<|im_start|>User:{picture * frames}Who?<end_of_utterance>\nAssistant:"

    packed, plain = packed_and_plain(model, tokenizer, context(2), VIDEOS, captions)
    assert_close(packed, plain, atol=1e-4, rtol=1e-4)
    assert len(packed[1]) == 2 * 2 * {"attention": 4, "all": 7}[adapt]
    assert all(each.abs().max() > 0 for each in packed[1])


def test_a_sample_is_scored_by_the_distribution_it_was_drawn_from(tokenizer):
    model, written = Vlm(VlmSettings(), sizes(tokenizer), tokenizer), []
    for at_once in (True, False):
        torch.manual_seed(0)
        with torch.set_grad_enabled(at_once):
            written.append(write(model, VIDEOS, torch.tensor([2, 0, 0, 2, 2]), sample=True))
    assert written[0].tokens == written[1].tokens
    assert_close(written[0].log_probabilities, written[1].log_probabilities)


@given(st.lists(st.text() | st.sampled_from([*MARKS, "猫が走る", "قطة", "Größe", "🐈"])).map("".join))
def test_any_caption_comes_back_as_it_was_and_holds_no_special_token(tokenizer, caption):
    ids = tokenizer.encode(caption)
    assert tokenizer.decode(ids) == caption.strip() and not set(ids) & set(tokenizer.marks.values())


def test_special_tokens_in_a_prompt_stay_text(tokenizer):
    plain, marked = (
        LanguageModel(prompt, sizes(tokenizer), tokenizer).encode(VIDEOS).shape[1]
        for prompt in ("x", "x" + "".join(MARKS))
    )
    assert marked - plain == len("".join(MARKS))


def test_an_untrained_answer_has_its_opening_and_ends_at_its_first_full_stop(tokenizer):
    model, (stop,) = OneSentence("Who?", "An", sizes(tokenizer), tokenizer), tokenizer.spell(".")
    model.head.bias = torch.nn.Parameter(3.0 * (torch.arange(len(tokenizer)) == stop))
    found = candidates(model, VIDEOS, SearchSettings(8, 30), 8)
    texts = [tokenizer.decode(each.tokens) for video in found for each in video]
    assert all(text.startswith("An") and "." not in text[:-1] for text in texts)
    assert sum(text.endswith(".") for text in texts) > len(texts) / 2


def test_a_search_of_many_videos_equals_that_of_each_alone(tokenizer):
    model, settings = LanguageModel("Who?", sizes(tokenizer), tokenizer), SearchSettings(3)
    alone = [beam_search(model, VideoBatch(each[None]), settings)[0] for each in VIDEOS.features]
    assert beam_search(model, VIDEOS, settings) == alone and len(set(map(tuple, alone))) > 1


@given(st.lists(st.integers(1, 9), min_size=1, max_size=9), st.integers(1, 4), st.integers(1, 5))
def test_batches_by_video_take_each_video_once(counts, videos, most):
    video = np.repeat(range(len(counts)), counts)
    examples = Examples(list(map(str, counts)), video, [[1]] * len(video), None)
    batches = examples.by_video(videos, most, np.random.default_rng(0))
    chosen, members = np.concatenate(batches), [set(video[each]) for each in batches]
    assert len(set(chosen)) == len(chosen)
    assert np.bincount(video[chosen]).tolist() == [min(each, most) for each in counts]
    assert sum(map(len, members)) == len(counts) and all(len(each) == videos for each in members[:-1])
    assert np.concatenate(examples.by_video(videos)).tolist() == list(range(len(video)))
