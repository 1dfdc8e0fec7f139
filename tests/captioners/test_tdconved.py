import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from support import plain_tdconved as plain
from support.small_models import VARIANTS, random_videos, small_model
from support.tokens import FIRST_WORD, START, caption_batch
from vidcap.captioners.layers.attention import TemporalAttention
from vidcap.captioners.layers.dropout import Dropout
from vidcap.captioners.models.table import model_spec
from vidcap.captioners.models.tdconved.deformable import DeformableBlock, sample_at
from vidcap.captioners.models.tdconved.settings import TdConvEdSettings
from vidcap.captioners.settings import Sizes

SENTENCES = [[4, 5, 6, 7, 8, 9, 10, 11], [9], [5, 5, 3], [11, 4], [4, 5, 6], [4, 5, 9], [4, 5], [9]]
VIDEO_INDEX = torch.tensor([2, 0, 2, 0, 2, 2, 0, 0])  # out of order, and video 1 has no caption
CLOSE = {"atol": 2e-4, "rtol": 1e-4}


def losses(model, videos, sentences=SENTENCES, video_index=VIDEO_INDEX):
    return model.loss(model.encode(videos), caption_batch(sentences), video_index).captions


def plain_losses(model, videos, sentences=SENTENCES, video_index=VIDEO_INDEX):
    pairs = zip(videos.features[video_index], sentences, strict=True)
    return torch.stack([plain.energy(model, features, words) for features, words in pairs])


def logits(model, videos, words):
    return model.teacher_forced(model.encode(videos), caption_batch([words]), torch.tensor([0]))[0]


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("offsets", [0.0, 0.4])
def test_loss_and_gradients_equal_the_equations(name, offsets):
    model, videos = small_model(name, offsets=offsets), random_videos(3)
    ours, theirs = losses(model, videos), plain_losses(model, videos)
    assert_close(ours, theirs, **CLOSE)

    # At whole positions eq. 5 has a kink, so zero offsets have a test of their own.
    named = {key: each for key, each in model.named_parameters() if offsets or ".offset." not in key}
    gradients = [
        dict(zip(named, torch.autograd.grad(each.sum(), list(named.values())), strict=True))
        for each in (ours, theirs)
    ]
    assert_close(*gradients, atol=2e-3, rtol=1e-3)
    assert all(each.abs().max() > 0 for each in gradients[0].values())


@settings(max_examples=15)
@given(
    kernel=st.sampled_from([1, 3, 5]),
    encoder_blocks=st.integers(0, 3),
    decoder_blocks=st.integers(1, 3),
    rows=st.integers(1, 6),
    sentences=st.lists(st.lists(st.integers(FIRST_WORD, 11), max_size=8), min_size=1, max_size=3),
)
def test_any_shape_equals_the_equations(rows, sentences, **shape):
    model, videos = small_model(offsets=0.3, **shape), random_videos(2, rows)
    given = model, videos, sentences, torch.arange(len(sentences)) % 2
    with torch.no_grad():
        assert_close(losses(*given), plain_losses(*given), atol=1e-3, rtol=1e-3)


def test_trace_holds_the_offsets_and_attention_of_the_equations():
    model, videos = small_model(offsets=0.4), random_videos(1)
    z, offsets = plain.encode(model, videos.features[0])
    trace = model.trace(videos, [4, 7, 5])
    assert_close(torch.tensor(trace.offsets), torch.stack(offsets), **CLOSE)
    assert_close(
        torch.tensor(trace.attention), torch.stack(plain.decode(model, z, [4, 7, 5])[1][:3]), **CLOSE
    )
    # So the tests above cover fractions, both directions, and reads from outside the video.
    assert trace.offsets.min() < -1 and trace.offsets.max() > 1 and (trace.offsets % 1 > 0).all()


def test_a_new_block_is_a_plain_convolution():
    block, states = DeformableBlock(4, 3, 0.0), torch.randn(2, 6, 4)
    kernel = block.mix.weight.view(8, 3, 4).mT
    expected = states + F.glu(F.conv1d(states.mT, kernel, block.mix.bias, padding=1).mT)
    output, offsets = block(states)
    assert_close(output, expected)
    assert not offsets.any()


def test_sampling_between_and_outside_rows():
    states = torch.tensor([10.0, 20.0, 40.0]).view(1, 3, 1)
    positions = torch.tensor([[-7, -1, -0.25, 0, 1.25, 2, 2.5, 3, 1e9]])
    assert sample_at(states, positions).flatten().tolist() == [0, 0, 7.5, 10, 25, 40, 20, 0, 0]


def test_gradient_at_zero_offset_is_the_slope_to_the_right():
    model, videos = small_model().double(), random_videos(3)
    videos = type(videos)(videos.features.double())
    losses(model, videos).sum().backward()
    for block in model.encoder:
        assert block.offset.weight.grad.abs().min() > 0
        for tap in range(3):
            with torch.no_grad():
                before = plain_losses(model, videos).sum()
                block.offset.bias[tap] = 1e-7
                slope = (plain_losses(model, videos).sum() - before) / 1e-7
                block.offset.bias[tap] = 0
            assert_close(block.offset.bias.grad[tap], slope, atol=1e-3, rtol=1e-3)


def test_bfloat16_keeps_small_offsets_in_late_rows():
    torch.manual_seed(0)
    block, states = DeformableBlock(4, 3, 0.0), torch.zeros(1, 40, 4)
    states[0, 35] = 100
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        still = block(states)[0][0, 33]
        block.offset.bias.fill_(0.05)
        assert (block(states)[0][0, 33] - still).abs().max() > 0.05


@pytest.mark.parametrize("name", VARIANTS)
def test_no_position_sees_a_later_word(name):
    model, videos, words = small_model(name, offsets=0.4), random_videos(1), SENTENCES[0]
    before = logits(model, videos, words)
    for index in range(len(words)):
        after = logits(model, videos, [*words[:index], 3, *words[index + 1 :]])
        assert_close(after[: index + 1], before[: index + 1], atol=1e-6, rtol=0)
        assert (after[index + 1] - before[index + 1]).abs().max() > 1e-3


@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("kernel", [1, 3, 5])
def test_steps_equal_the_parallel_pass(name, kernel):
    model, videos = small_model(name, offsets=0.4, kernel=kernel), random_videos(1)
    words = [*SENTENCES[0], 5, 6]  # longer than any in training
    state, stepped = model.start(model.encode(videos)), []
    for word in (START, *words):
        output, state = model.step(state, torch.tensor([word]))
        stepped.append(output)
    assert_close(torch.cat(stepped), logits(model, videos, words), **CLOSE)


def test_positions_tell_a_repeated_word_apart():
    output = logits(small_model(), random_videos(1), [4] * 8)
    assert (output[-1] - output[-2]).abs().max() > 1e-2  # both see nothing but that word


def test_attention_for_gpus_equals_that_for_cpus():
    attention = TemporalAttention(6, 5)
    given = torch.randn(len(VIDEO_INDEX), 5), VIDEO_INDEX, torch.randn(3, 7, 5), torch.randn(3, 7, 6)
    assert_close(attention.all_at_once(*given), attention.by_video(*given))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    output = Dropout(rate)(torch.ones(50_001, 4))
    assert_close((output == 0).float().mean(0), torch.full((4,), rate), atol=0.01, rtol=0)
    assert output.mean().item() == pytest.approx(1, abs=0.03)
    assert_close(output.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)


def test_default_sizes_are_the_papers():
    with torch.device("meta"):
        models = [model_spec(name).build(TdConvEdSettings(), Sizes(2048, 100, 20)) for name in VARIANTS]
    full = models[0]
    assert [block.offset.weight.shape for block in full.encoder] == [(3, 3 * 512)] * 2
    assert [block.mix.weight.shape for block in full.encoder] == [(2 * 512, 3 * 512)] * 2
    assert [block.weight.shape for block in full.decoder] == [(2 * 512, 3 * 512)] * 2
    assert full.attention.key.weight.shape == (512, 512)
    assert [(len(each.encoder), each.attention is not None) for each in models] == [
        (2, True),
        (0, False),
        (2, False),
    ]
