"""The contract that every captioner keeps: ours, the example, and one with other ids and frozen weights."""

import copy
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from support.pretend_gpu import pretend_gpu
from support.smolvlm import tiny_smolvlm
from support.tsa_inputs import SIZES, batch_of, random_moves, random_videos
from vidcap.artifacts.own_code import parse_choice
from vidcap.artifacts.variants import Variant
from vidcap.captioners.batches import CaptionBatch
from vidcap.captioners.frozen import frozen_sha256, frozen_weights
from vidcap.captioners.loader import VideoLoader
from vidcap.captioners.models.table import MODELS, model_spec
from vidcap.captioners.search import beam_search, candidates
from vidcap.captioners.settings import SearchSettings, TrainSettings
from vidcap.captioners.training.examples import Examples
from vidcap.captioners.training.numerics import repeatable
from vidcap.captioners.training.self_critical import SelfCritical
from vidcap.captioners.training.trainer import Trainer
from vidcap.extractors.weights.files import folder_sha256
from vidcap.parsing.transitions import LEFT, RIGHT, SHIFT
from vidcap.pipelines.dataset.input_spec import InputSpec
from vidcap.pipelines.runs.description import Description
from vidcap.pipelines.runs.folder import RunFolder
from vidcap.pipelines.runs.weights import WeightFinder

ROOT = Path(__file__).parents[2]
OWN = {
    "example": f"{ROOT}/examples/own_captioner.py:MyCaptioner",
    "speller": f"{ROOT}/tests/support/own_models.py:Speller",
}
CAPTIONS = {"0": ["a b c", "a b", "h"], "1": ["d e", "d e f g"], "2": ["h h g"], "3": ["c a", "c a b"]}
FEATURES, CANDIDATES = random_videos(np.random.default_rng(0))
VIDEOS = batch_of(FEATURES, CANDIDATES)


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    folder = tiny_smolvlm(
        tmp_path_factory.mktemp("base"), width=SIZES.feature_width, heads=1, tokens_a_side=1
    )
    return WeightFinder({"smolvlm2": folder})


@pytest.fixture(params=[*MODELS, *OWN])
def about(request, finder):
    choice = parse_choice(OWN.get(request.param, request.param))
    spec = model_spec(choice)
    network = {"weights": folder_sha256(finder.files["smolvlm2"]), "precision": "auto"}
    inputs = InputSpec([Variant("features", "smolvlm2", {"decode": {}, "sampling": {}, "network": network})])
    narrow = {each.name: 8 for each in fields(spec.settings_class) if each.name.endswith("width")}
    tokenizer = finder.tokenizer(spec, inputs.features, False).fit(list(chain(*CAPTIONS.values())), None)
    sizes = replace(SIZES, vocabulary=len(tokenizer), tokens=tokenizer.special)
    train = TrainSettings(**{**spec.training, "batch_size": 3, "epochs": 3, "decay": "cosine"})
    return Description(
        choice, spec.settings_class(**narrow), train, SearchSettings(), sizes, tokenizer, inputs, ""
    )


@pytest.fixture
def model(about):
    """With weights large enough that every input matters."""
    model = about.build().eval()
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.normal_(std=0.5)
    return model


def alone(video):
    return batch_of(FEATURES[video][None], [CANDIDATES[video]])


@torch.no_grad()
def stepped(model, video, ids):
    """The log-probabilities after the start and after each id, from one hypothesis of one video."""
    state, steps = model.start(model.encode(alone(video))), []
    for token in (model.sizes.tokens.start, *ids):
        logits, state = model.step(state, torch.tensor([token]))
        steps.append(logits[0].log_softmax(0))
    return torch.stack(steps)


def own_transitions(model, video, ids):
    """In search, a model that builds a tree follows its own transitions. The loss must be given the same."""
    arcs, moves = getattr(model.trace(alone(video), ids), "arcs", ()), []
    for said in range(1, len(ids) + 1):
        made = [arc for arc in arcs if arc.region and arc.words_before == said]
        moves += [SHIFT, *(LEFT if arc.child < arc.head else RIGHT for arc in made)]
    return [*moves, RIGHT]


def test_steps_give_the_loss_of_the_parallel_pass(about, model):
    pairs = [(int(video), about.tokenizer.encode(text)) for video in "2031" for text in CAPTIONS[video]]
    videos, sentences = zip(*pairs, strict=True)
    moves = [own_transitions(model, *pair) for pair in pairs]
    batch = CaptionBatch.of(sentences, moves, tokens=about.sizes.tokens)
    loss = model.loss(model.encode(VIDEOS), batch, torch.tensor(videos))
    steps = [stepped(model, *pair) for pair in pairs]
    targets = [torch.tensor([*ids, about.sizes.tokens.end]) for ids in sentences]
    expected = [-each.gather(1, wanted[:, None]).sum() for each, wanted in zip(steps, targets, strict=True)]
    assert_close(loss.captions, torch.stack(expected), atol=1e-4, rtol=1e-4)
    # What label smoothing reads is every step, once.
    logits = loss.logits if loss.row_of_step is None else loss.logits[loss.row_of_step]
    assert_close(logits.log_softmax(1).sum(0), torch.cat(steps).sum(0), atol=1e-3, rtol=1e-4)


@torch.no_grad()
def test_select_repeats_reorders_and_drops_hypotheses(about, model):
    random, text = np.random.default_rng(1), about.tokenizer.encode("a b c d e f g h")
    state, hypotheses = model.start(model.encode(VIDEOS)), [(video, []) for video in range(4)]
    for kept in ([3, 1, 1, 2, 3], [4, 0, 0, 2], [1, 1, 3], [2, 0]):
        last = [ids[-1] if ids else about.sizes.tokens.start for _, ids in hypotheses]
        logits, state = model.step(state, torch.tensor(last))
        expected = torch.stack([stepped(model, *each)[-1] for each in hypotheses])
        assert_close(logits.log_softmax(1), expected, atol=1e-4, rtol=1e-4)
        state = state.select(torch.tensor(kept))
        hypotheses = [(hypotheses[at][0], [*hypotheses[at][1], int(random.choice(text))]) for at in kept]


def test_a_beam_of_one_is_greedy(about, model):
    special = about.sizes.tokens

    def greedy(video):
        ids = []
        while len(ids) < 5:
            scores = stepped(model, video, ids)[-1]
            allowed = set(range(len(scores))) - {*special.barred, *[special.end] * (not ids)}
            if (token := max(allowed, key=lambda each: scores[each])) == special.end:
                break
            ids.append(token)
        return ids

    assert beam_search(model, VIDEOS, SearchSettings(1, 5)) == list(map(greedy, range(4)))


def test_n_best_captions_differ_and_have_the_scores_of_their_steps(about, model):
    settings, end = SearchSettings(4, 5, 0.7), about.sizes.tokens.end
    ranked = candidates(model, VIDEOS, settings, 4)
    assert [found[0].tokens for found in ranked] == beam_search(model, VIDEOS, settings)
    for video, found in enumerate(ranked):
        steps = [stepped(model, video, ids)[range(len(ids) + 1), [*ids, end]] for ids, _ in found]
        expected = [each.sum().item() / len(each) ** 0.7 for each in steps]
        assert [each.score for each in found] == pytest.approx(sorted(expected, reverse=True), abs=1e-3)
        assert len({tuple(each.tokens) for each in found}) == 4


def new_trainer(about, self_critical=False, bfloat16=False, device="cpu", validate=True):
    random, model = np.random.default_rng(0), about.build()
    moves = {
        tuple(text.split()): random_moves(random, len(text.split()))
        for each in CAPTIONS.values()
        for text in each
    }
    features = dict(zip(CAPTIONS, FEATURES.numpy(), strict=True))
    loader = VideoLoader(
        [features], lambda id_, maps: CANDIDATES[int(id_)], rows=SIZES.rows, memory_bytes=2**20, device=device
    )
    examples = Examples.of(CAPTIONS, about.tokenizer, moves)
    options = {
        "left_out": frozen_weights(model),
        "self_critical": self_critical and SelfCritical(CAPTIONS, about.tokenizer),
    }
    return model, Trainer(
        model,
        about.train,
        loader,
        examples,
        examples if validate else Examples.of({}, about.tokenizer),
        lambda _: 0.0,
        bfloat16=bfloat16,
        **options,
    )


@pytest.mark.parametrize("self_critical", [False, True])
def test_training_resumes_exactly_from_a_checkpoint(about, finder, tmp_path, self_critical):
    (_, whole), (_, resumed), folder = (
        new_trainer(about, self_critical),
        new_trainer(about, self_critical),
        RunFolder(tmp_path, about.model, weights=finder),
    )
    whole.run_epoch()
    folder.write_checkpoint(about, whole.history, first := whole.state())
    _, history, state = folder.read_checkpoint()
    resumed.restore(state, history)
    for trainer in (whole, resumed) * 2:
        trainer.run_epoch()
    assert_close(resumed.state(), whole.state(), atol=0, rtol=0)
    assert any(
        not each.equal(first[name]) for name, each in whole.state().items() if name.startswith("model/")
    )


def test_a_saved_run_loads_as_the_model_that_was_scored(about, finder, tmp_path):
    model, trainer = new_trainer(about)
    trainer.run_epoch()
    scored = copy.deepcopy(model).eval()
    scored.load_state_dict(trainer.best_weights, strict=False)
    about = replace(about, frozen=frozen_sha256(frozen_weights(model)))
    RunFolder(tmp_path).finish(about, trainer.best_weights, {}, {}, {})
    read, weights = RunFolder(tmp_path, about.model, weights=finder).read()
    loaded = read.build(weights).eval()
    assert not read.differences(about) and weights.keys().isdisjoint(frozen_weights(model))
    assert_close(loaded.state_dict(), scored.state_dict(), atol=0, rtol=0)
    assert beam_search(loaded, VIDEOS, read.search) == beam_search(scored, VIDEOS, about.search)
    assert read.tokenizer.decode(about.tokenizer.encode("c a b")) == "c a b"


@pytest.mark.parametrize("self_critical", [False, True])
def test_it_trains_in_bfloat16(about, self_critical):
    exact, fast = (new_trainer(about, self_critical, each)[1].run_epoch() for each in (False, True))
    assert fast.val_loss == pytest.approx(exact.val_loss, rel=0.05) and fast.train_loss != exact.train_loss


@pytest.mark.gpu
def test_a_gpu_gives_the_cpus_loss_gradients_and_captions(about, model, on_gpu):
    examples = new_trainer(about)[1]._train

    def results(model, device):
        _, captions, video_index = examples.take(np.arange(len(examples)), about.sizes.tokens, device)
        videos = replace(VIDEOS, features=VIDEOS.features.to(device))
        model.to(device)
        with torch.backends.cudnn.flags(enabled=False):  # its RNNs give no gradient in eval mode
            loss = model.loss(model.encode(videos), captions, video_index)
            (loss.captions.sum() + loss.auxiliary).backward()
        gradients = {
            name: each.grad.cpu() for name, each in model.named_parameters() if each.grad is not None
        }
        found = beam_search(model, videos, SearchSettings(3, 5))
        model.trace(replace(alone(0), features=videos.features[:1]), found[0])
        return loss.captions.detach().cpu(), gradients, found

    expected = results(copy.deepcopy(model), torch.device("cpu"))
    with on_gpu():
        found = results(model, torch.device("cuda:0"))
    assert_close(found, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.gpu
@pytest.mark.filterwarnings("error::UserWarning")  # as torch gives for a sum in no fixed order
@pytest.mark.parametrize("self_critical", [False, True])
def test_it_trains_and_resumes_on_a_gpu(about, on_gpu, self_critical):
    is_real = torch.cuda.is_available()
    with repeatable(torch.device("cuda:0" if is_real else "cpu")), on_gpu():
        whole, resumed = (new_trainer(about, self_critical, is_real, "cuda:0")[1] for _ in "ab")
        whole.run_epoch()
        resumed.restore(whole.state(), whole.history)
        first, second = whole.run_epoch(), resumed.run_epoch()
        assert_close(resumed.state(), whole.state(), atol=0, rtol=0)
    assert second.val_loss == first.val_loss
    assert first.val_loss != whole.history[0].val_loss or self_critical  # whose rewards may all be 0


def test_a_step_seldom_waits_for_a_gpu(about):
    """TSA-ED's merges follow each word's attention, so it must read that: here for at most five words."""
    allowed = {"tsa-ed": 5, "s2vt": 1, "vlm": 1}.get(about.model, 0 if isinstance(about.model, str) else 2)
    about = replace(about, train=replace(about.train, batch_size=1, videos_per_batch=None))
    with pretend_gpu() as gpu:
        _, trainer = new_trainer(about, device="cuda:0", validate=False)
        counts = []
        trainer.run_epoch(lambda _: counts.append(gpu.syncs.total()))
    assert len(counts) == 8 and np.diff(counts[:-1]).max() <= allowed, gpu.syncs


@pytest.mark.parametrize("about", ["tdconved"], indirect=True)
def test_self_critical_training_does_not_wait_for_each_word(about):
    about = replace(about, sizes=replace(about.sizes, longest_caption=39))
    with pretend_gpu() as gpu:
        model, trainer = new_trainer(about, self_critical=True, device="cuda:0", validate=False)
        model.output.bias.data[about.sizes.tokens.end] = -100  # so that all 40 steps are taken, twice
        counts = []
        trainer.run_epoch(lambda _: counts.append(gpu.syncs.total()))
    assert counts[1] - counts[0] <= 2 * 40 / 8 + 4, gpu.syncs
