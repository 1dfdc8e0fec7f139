import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from support import plain_tdconved as plain
from support.small_models import FEATURE_WIDTH, small_model
from vidcap.artifacts import VidcapError
from vidcap.captioners.batches import VideoBatch
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.settings import TrainSettings
from vidcap.captioners.training.epochs import Epoch, best_epoch, cider_margin, is_done
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.numerics import at_most_threads, memory_errors, repeatable
from vidcap.captioners.training.objective import cross_entropy
from vidcap.captioners.training.trainer import DivergedError, Trainer
from vidcap.parsing.tokenizers import WordTokenizer

VOCABULARY = WordTokenizer("abcdefgh")
CAPTIONS = {"0": ["abc", "ab", "h"], "1": ["de", "defg"], "2": ["hhg"], "3": ["ca", "cab"]}
FEATURES = dict(zip(CAPTIONS, np.random.default_rng(0).normal(size=(4, 3, FEATURE_WIDTH)), strict=True))
SETTINGS = TrainSettings(batch_size=3, captions_per_video=2, learning_rate=0.01)


def examples(ids):
    return Examples.of({each: list(map(" ".join, CAPTIONS[each])) for each in ids}, VOCABULARY)


def new_trainer(model=None, *, cider=lambda model: 0.0, val="23", bfloat16=False, **settings):
    loader = VideoLoader([FEATURES], None, rows=3, memory_bytes=2**20)
    given = replace(SETTINGS, **settings), loader, examples("012"), examples(val), cider
    return Trainer(model or small_model(), *given, bfloat16=bfloat16)


def after(epochs, trainer):
    for _ in range(epochs):
        trainer.run_epoch()
    return trainer


def mean_energy(model, ids):
    pairs = [(torch.tensor(FEATURES[each]).float(), text) for each in ids for text in CAPTIONS[each]]
    total = sum(plain.energy(model, features, VOCABULARY.encode(" ".join(text))) for features, text in pairs)
    return total / sum(len(text) + 1 for _, text in pairs)


@pytest.mark.parametrize("clipping", ["norm", "value", "none"])
def test_updates_equal_plain_adam_on_the_equations(clipping):
    model = small_model(offsets=0.2, dropout=0.0, feature_dropout=0.0, offset_rate=1.0)
    twin = copy.deepcopy(model)
    trainer = new_trainer(model, batch_size=64, average_epochs=0.0, clipping=clipping, clip_at=0.05)
    optimizer = torch.optim.Adam(twin.parameters(), SETTINGS.learning_rate)
    for _ in range(3):
        optimizer.zero_grad()
        (loss := mean_energy(twin, "012")).backward()
        if clipping != "none":
            getattr(torch.nn.utils, f"clip_grad_{clipping}_")(twin.parameters(), 0.05)
        optimizer.step()
        epoch = trainer.run_epoch()
        assert epoch.train_loss == pytest.approx(loss.item(), rel=1e-4)
        assert epoch.val_loss == pytest.approx(mean_energy(twin, "23").item(), rel=1e-4)
    assert_close(model.state_dict(), twin.state_dict(), atol=5e-4, rtol=0)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_seed_decides_the_run(bfloat16):
    first, again, other = (after(2, new_trainer(seed=seed, bfloat16=bfloat16)).state() for seed in (1, 1, 2))
    assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["model/output.weight"], other["model/output.weight"])


def test_a_restored_trainer_continues_exactly():
    whole = after(2, new_trainer())
    state, history = whole.state(), list(whole.history)
    after(2, whole)  # which must not reach the copy
    resumed = new_trainer(small_model(seed=9))
    resumed.restore(state, history)
    assert_close(after(2, resumed).state(), whole.state(), atol=0, rtol=0)
    assert [each.val_loss for each in resumed.history] == [each.val_loss for each in whole.history]


def test_bfloat16_learns_as_float32_does():
    exact, fast = (after(8, new_trainer(bfloat16=each)).history for each in (False, True))
    assert fast[-1].train_loss < 0.5 * fast[0].train_loss
    assert fast[-1].val_loss != exact[-1].val_loss
    assert fast[-1].val_loss == pytest.approx(exact[-1].val_loss, rel=0.1)


def test_the_weights_kept_are_those_that_scored_best():
    scored = []

    def cider(model):
        assert not model.training
        scored.append(copy.deepcopy(model.state_dict()))
        return [0.1, 0.3, 0.2][len(scored) - 1]

    assert_close(after(3, new_trainer(cider=cider)).best_weights, scored[1], atol=0, rtol=0)


def test_the_weights_scored_are_a_running_mean():
    model, scored = small_model(), []
    trainer = new_trainer(
        model, batch_size=64, average_epochs=2.0, cider=lambda mean: scored.append(mean.output.bias.clone())
    )
    after(9, trainer)
    assert_close(scored[-1], (scored[-2] + model.output.bias) / 2)


@pytest.mark.parametrize("where", ["loss", "gradient"])
def test_nan_stops_before_it_reaches_the_weights(where):
    model = small_model()
    trainer = after(1, new_trainer(model))
    before = trainer.state()
    if where == "loss":
        model.output.register_forward_hook(lambda layer, inputs, output: output * math.nan)
    else:
        model.output.bias.register_hook(lambda gradient: gradient * math.nan)
    with pytest.raises(DivergedError, match=rf"the {where} is nan in batch 1 of epoch 2.*learning_rate"):
        trainer.run_epoch()
    assert_close(trainer.state(), before, atol=0, rtol=0)


def history(*pairs, margin=0.0):
    return [Epoch(number, 1.0, 1.0, loss, cider, {}, margin) for number, (cider, loss) in enumerate(pairs, 1)]


@pytest.mark.parametrize(
    ("pairs", "best", "done"),
    [
        ([(0.2, 3.0), (0.3, 4.0), (0.1, 5.0)], 2, False),
        ([(0.3, 3.0), (0.2, 4.0), (0.1, 5.0)], 1, True),
        ([(0.3, 3.0), (0.2, 4.0), (0.1, 2.0)], 1, False),  # the loss still falls
        ([(0.3, 3.0), (0.3, 2.0), (0.3, 4.0)], 2, False),
        ([(0.0, 2.0), (0.0, 3.0), (0.0, 4.0)], 3, False),  # no word in common
        ([(None, 2.0), (None, 3.0), (None, 4.0)], 3, False),  # one validation video
        ([(None, None)] * 3, 3, False),  # none
        ([(None, None)] * 4, 4, True),
    ],
)
def test_the_best_epoch_and_the_end(pairs, best, done):
    assert best_epoch(history(*pairs)).number == best
    assert is_done(history(*pairs), TrainSettings(epochs=4, patience=2)) == done
    assert is_done(history(*pairs), TrainSettings(epochs=4, patience=0)) == (len(pairs) == 4)


@pytest.mark.parametrize(
    ("pairs", "best"),
    [
        ([(0.70, 3.0), (0.62, 2.9), (0.68, 2.95)], 2),  # all within the noise
        ([(0.70, 3.0), (0.50, 2.0)], 1),
        ([(0.10, 2.0), (0.70, 3.0)], 2),  # new words make an untrained model's loss the least
        ([(0.70, 3.0), (0.60, 2.9), (0.50, 2.8)], 2),  # small falls do not add up
    ],
)
def test_within_the_noise_of_cider_the_loss_chooses(pairs, best):
    assert best_epoch(history(*pairs, margin=0.2)).number == best


def test_the_best_epoch_is_the_new_one_or_stays_and_without_a_margin_is_the_highest():
    for pairs in (np.random.default_rng(0).integers(0, 6, (200, 8, 2)) / 5).tolist():
        for margin in (0.0, 0.3):
            chosen = [best_epoch(history(*pairs[:count], margin=margin)).number for count in range(1, 9)]
            assert all(chosen[index] in (chosen[index - 1], index + 1) for index in range(1, 8))
        assert pairs[best_epoch(history(*pairs)).number - 1] == max(
            pairs, key=lambda pair: (pair[0], -pair[1])
        )


def test_the_margin_narrows_with_more_validation_videos():
    margins = [cider_margin(TrainSettings(cider_noise=1.5), videos) for videos in (0, 2, 100, 900)]
    assert margins == pytest.approx([0.3, 0.3, 0.15, 0.05])


def test_training_leaves_the_callers_torch_as_it_was():
    trainer = new_trainer()
    before = torch.get_rng_state()
    with torch.no_grad(), repeatable(torch.device("cpu")):
        trainer.run_epoch()
    assert torch.equal(torch.get_rng_state(), before)
    assert not torch.are_deterministic_algorithms_enabled()


def test_threads_are_lowered_to_the_cores_and_never_raised():
    original = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for cores, inside in ((1, 1), (64, 2)):
            with at_most_threads(cores):
                assert torch.get_num_threads() == inside
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(original)


def test_running_out_of_memory_gets_advice_and_other_errors_do_not():
    with pytest.raises(VidcapError, match=r"out of memory\. Ask for less"), memory_errors("Ask for less."):
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="size"), memory_errors("Ask for less."):
        torch.ones(2) + torch.ones(3)


def test_consistency_adds_the_two_passes_divergences_word_by_word():
    model = small_model(dropout=0.3, feature_dropout=0.3).train()
    ids, captions, index = examples("012").take(np.arange(6), VOCABULARY.special, "cpu")
    videos = VideoBatch(torch.tensor(np.stack([FEATURES[each] for each in ids])).float())
    targets = [token for each in captions.sentences for token in (*each, VOCABULARY.special.end)]
    torch.manual_seed(0)
    found = cross_entropy(model, TrainSettings(consistency=3.0), videos, captions, index)
    torch.manual_seed(0)
    passes = [model.loss(model.encode(videos), captions, index) for _ in "ab"]
    nats = divergence = 0
    for row, target in zip(passes[0].row_of_step, targets, strict=True):
        p, q = (torch.distributions.Categorical(logits=each.logits[row]) for each in passes)
        nats -= (p.logits[target] + q.logits[target]) / 2
        divergence += (torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)) / 2
    expected, weights = (nats + 3 * divergence) / len(targets), list(model.parameters())
    assert len(passes[0].logits) < len(targets) and divergence > 0.01 * nats
    assert_close((found.value, found.nats), (expected, nats))
    assert_close(*(torch.autograd.grad(each, weights) for each in (found.value, expected)))


@pytest.mark.parametrize("decay", ["none", "linear", "cosine"])
def test_warm_up_decay_weight_decay_and_smoothing_equal_torchs_own(decay):
    model = small_model(offsets=0.2, dropout=0.0, feature_dropout=0.0, offset_rate=1.0)
    model.project.requires_grad_(False)
    twin, asked = copy.deepcopy(model), {"warmup_steps": 2, "weight_decay": 0.5, "label_smoothing": 0.2}
    trainer = new_trainer(
        model, epochs=6, batch_size=64, average_epochs=0.0, clipping="none", decay=decay, **asked
    )

    weights = [each for each in twin.parameters() if each.requires_grad]
    groups = [{"params": [each for each in weights if each.ndim > 1], "weight_decay": 0.5}]
    groups.append({"params": [each for each in weights if each.ndim == 1], "weight_decay": 0.0})
    optimizer, schedulers = torch.optim.AdamW(groups, SETTINGS.learning_rate), torch.optim.lr_scheduler
    later = {
        "none": lambda: schedulers.ConstantLR(optimizer, 1.0),
        "linear": lambda: schedulers.LinearLR(optimizer, 1.0, 0.0, 4),
        "cosine": lambda: schedulers.CosineAnnealingLR(optimizer, 4),
    }[decay]()
    schedule = schedulers.SequentialLR(optimizer, [schedulers.LinearLR(optimizer, 0.5, 1.0, 1), later], [2])
    ids, captions, index = examples("012").take(np.arange(6), VOCABULARY.special, "cpu")
    videos = VideoBatch(torch.tensor(np.stack([FEATURES[each] for each in ids])).float())
    targets = torch.tensor(
        [token for each in captions.sentences for token in (*each, VOCABULARY.special.end)]
    )
    for _ in range(6):
        optimizer.zero_grad()
        logits, _ = twin.teacher_forced(twin.encode(videos), captions, index)
        torch.nn.functional.cross_entropy(logits, targets, label_smoothing=0.2).backward()
        optimizer.step(), schedule.step()
        unsmoothed = torch.nn.functional.cross_entropy(logits, targets).item()
        assert trainer.run_epoch().train_loss == pytest.approx(unsmoothed, rel=1e-4)
    assert_close(model.state_dict(), twin.state_dict(), atol=2e-4, rtol=0)


def test_frozen_weights_are_not_copied_changed_or_saved():
    model, scored = small_model(), []
    before = model.words.requires_grad_(False).weight.clone()
    loader = VideoLoader([FEATURES], None, rows=3, memory_bytes=2**20)
    given = replace(SETTINGS, weight_decay=0.5), loader, examples("012"), examples("23"), scored.append
    trainer = after(2, Trainer(model, *given, left_out={"words.weight"}))
    assert scored[0].words.weight is model.words.weight and scored[0].output.weight is not model.output.weight
    assert model.words.weight.equal(before)
    assert not [name for name in trainer.state() if name.endswith("/words.weight")]
