"""Training from an earlier run: on new words, and self-critically."""

import json
from dataclasses import replace

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from support.jobs import call
from support.pages import elements
from support.small_models import WORD_MODELS
from support.toy_corpus import add_captions, small, toy_cache, toy_splits, truth
from support.tsa_inputs import SIZES
from vidcap.artifacts import InputError
from vidcap.captioners.models.table import MODELS
from vidcap.captioners.settings import Sizes, TrainSettings
from vidcap.captioners.training.trainer import Trainer
from vidcap.pipelines import caption, train
from vidcap.pipelines.commands.train import main
from vidcap.pipelines.runs.description import Description
from vidcap.pipelines.runs.folder import RunFolder
from vidcap.pipelines.training.warm_start import WarmStart

BOTH = ["looks", "moves"]


def quick(cache, out, **options):
    return train(cache, out=out, meteor=False, **options)


def read(path):
    return json.loads(path.read_text())


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="module")
def first(cache, tmp_path_factory):
    return quick(cache, tmp_path_factory.mktemp("first"), features=BOTH, config=small(), epochs=12)


@pytest.mark.parametrize("model", ["mp-lstm", "s2vt", "ta", "lstm-e"])
def test_each_baseline_learns_and_its_run_captions_and_explains(cache, tmp_path, model):
    config = small(train={"learning_rate": 0.03, "patience": 0})
    trained = quick(cache, tmp_path / "run", model=model, features=BOTH, config=config, epochs=12)
    assert trained.predictions == {each: truth(each) for each in trained.predictions}
    again = caption(trained.run, cache=cache, split="test", explain=tmp_path / "pages")
    assert again.captions == trained.predictions and len(again.pages) == 6
    links = [found["href"] for name, found in elements(tmp_path / "pages/index.html") if name == "a"]
    assert [tmp_path / "pages" / each for each in links] == list(again.pages.values())


def test_new_words_are_added_and_learnt_and_at_first_change_nothing(first, tmp_path, caplog):
    splits = toy_splits(train=12)
    other = toy_cache(tmp_path / "other", splits, captions=False)
    longer = {each: truth(each).replace("outside", "in the tall grass") for each in splits}
    add_captions(other, [(each, longer[each], split) for each, split in splits.items()])

    still = {"train": {"learning_rate": 1e-12}, "search": {"max_words": 4}}
    unmoved = quick(other, tmp_path / "still", init=first.run, epochs=1, config=still)
    assert unmoved.predictions == {each: truth(each) for each in unmoved.predictions}
    assert "was trained on 6 videos of val or test here: 012, 013" in caplog.text
    old, new = (read(each.run / "vocabulary.json") for each in (first, unmoved))
    assert new == [*old, "grass", "in", "tall", "the"]
    before, after = (load_file(each.run / "weights.safetensors") for each in (first, unmoved))
    assert_close({name: after[name][: len(each)] for name, each in before.items()}, before)

    tuned = quick(other, tmp_path / "tuned", init=first.run, epochs=25, config={"train": small()["train"]})
    assert tuned.predictions == {each: longer[each] for each in tuned.predictions}


@pytest.mark.parametrize("name", WORD_MODELS)
def test_every_models_weights_can_be_extended(name):
    spec = MODELS[name]
    narrow = {key: 4 for key in vars(spec.settings_class()) if key.endswith("width")}
    larger = Sizes(**vars(SIZES) | {"vocabulary": SIZES.vocabulary + 3, "longest_caption": 20})
    start = WarmStart.__new__(WarmStart)
    start.about = Description(
        name, spec.settings_class(**narrow), TrainSettings(), None, SIZES, None, None, ""
    )
    about = replace(start.about, sizes=larger, train=TrainSettings(seed=1))
    old, new = start.about.build(), about.build()
    start._weights = old.state_dict()
    new.load_state_dict(start.weights(about, new.state_dict()))
    assert_close(new.output.weight[:-3], old.output.weight)
    assert_close(new.output.weight[-1], old.output.weight.mean(0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "ta"}, "is of tdconved, so --model cannot be ta"),
        ({"features": ["moves", "looks"]}, r"trained on looks \+ moves, and this would use moves \+ looks"),
        ({"config": {"model": {"width": 20}}}, "the weights of --init do not fit"),
        ({"config": {"model": {"decoder_blocks": 3}}}, "change decoder.2"),
        ({"init": "nowhere"}, "--init nowhere holds no run"),
        ({"init": None, "self_critical": True}, "starts from a trained model"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(cache, first, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        quick(cache, tmp_path, **{"init": first.run} | options)


@pytest.mark.parametrize("model", ["tdconved", "ta"])
def test_self_critical_training_raises_cider(tmp_path, model):
    """The likeliest caption says nothing of the video, and so earns no CIDEr."""
    splits = toy_splits(train=12)
    cache = toy_cache(tmp_path, splits, captions=False)
    texts = {each: [truth(each)] * 2 + ["an animal is there"] * 6 for each in splits}
    add_captions(cache, [(each, text, splits[each]) for each in splits for text in texts[each]])
    config = small(train={"patience": 0, "learning_rate": 0.02})
    before = quick(cache, tmp_path / "before", model=model, features=BOTH, config=config, epochs=6)
    config = small(train={"patience": 0, "learning_rate": 0.005})
    after = quick(cache, tmp_path / "after", init=before.run, self_critical=True, config=config, epochs=8)
    assert after.test["CIDEr"] > before.test["CIDEr"] + 0.5
    rewards = [each["figures"]["sampled_reward"] for each in read(after.run / "metrics.json")["epochs"]]
    assert rewards[-1] > rewards[0]


def test_self_critical_training_that_only_does_harm_keeps_its_start(cache, tmp_path):
    before = quick(
        cache, tmp_path / "before", features=BOTH, config=small(train={"learning_rate": 0.03}), epochs=2
    )
    config = small(train={"learning_rate": 3.0})
    after = quick(cache, tmp_path / "after", init=before.run, self_critical=True, config=config, epochs=2)
    assert (after.best_epoch, after.epochs, after.predictions) == (0, 2, before.predictions)
    assert_close(*(load_file(each.run / "weights.safetensors") for each in (before, after)))
    assert "No epoch beat its start" in (after.run / "report.html").read_text()


def test_a_self_critical_run_continues_exactly_and_only_from_its_own_start(cache, tmp_path, monkeypatch):
    first = quick(cache, tmp_path / "first", features=BOTH, config=small(), epochs=1)  # still unsure

    def run(out, init=first.run):
        return call(
            main, cache, "--init", init, "--self-critical", "--out", out, "--epochs", 2, "--no-meteor"
        )

    def stop_in_the_second(trainer, advance):
        if trainer.history:
            raise KeyboardInterrupt
        return run_epoch(trainer, advance)

    assert run(tmp_path / "whole").status == 0
    assert read(tmp_path / "whole" / "run.json")["settings"]["train"]["learning_rate"] == 1e-4
    with monkeypatch.context() as patch:
        run_epoch = Trainer.run_epoch
        patch.setattr(Trainer, "run_epoch", stop_in_the_second)
        assert run(tmp_path / "cut").status == 130
    assert "--init gave other weights" in run(tmp_path / "cut", tmp_path / "whole").err
    assert "Continuing after epoch 1" in run(tmp_path / "cut").err
    whole, cut = (read(tmp_path / each / "metrics.json")["epochs"][-1] for each in ("whole", "cut"))
    assert (cut["val_loss"], cut["figures"]) == (whole["val_loss"], whole["figures"])


@pytest.mark.parametrize(("scaled", "contrast"), [(True, 1.4), (False, 1.0)])
def test_a_start_keeps_its_own_statistics_and_says_so(cache, tmp_path, caplog, scaled, contrast):
    own, other = (small(train={"standardize": each}) for each in (scaled, not scaled))
    start = quick(cache, tmp_path / "start", features=BOTH, config=own, epochs=1)
    after = quick(cache, tmp_path / "after", init=start.run, config=other, epochs=1)
    assert "standardize is left as in the run of --init" in caplog.text
    recorded = read(after.run / "run.json")["settings"]
    assert (recorded["train"]["standardize"], recorded["search"]["contrast"]) == (scaled, contrast)
    before, now = (load_file(each.run / "weights.safetensors")["standardize.mean"] for each in (start, after))
    assert now.equal(before) and bool(now.any()) == scaled


def test_an_unfinished_run_that_recorded_another_standardize_than_its_starts_goes_on(
    cache, first, tmp_path, monkeypatch, caplog
):
    """The first release recorded what was asked, and its searches had no contrast."""
    config = small(train={"standardize": False}) | {"search": {"contrast": 1.0}}
    options = {"init": first.run, "config": config, "epochs": 1}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(WarmStart, "fixed", lambda start, asked: {})
        patch.setattr(RunFolder, "finish", lambda *arguments: 1 / 0)
        quick(cache, tmp_path, **options)
    quick(cache, tmp_path, **options)
    assert "Continuing after epoch 1" in caplog.text
