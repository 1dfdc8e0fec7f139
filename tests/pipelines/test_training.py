import json
import shutil

import pytest
from safetensors.torch import load_file

from support.toy_corpus import add_captions, small, toy_cache, toy_splits, truth, write_config
from vidcap.artifacts import InputError
from vidcap.captioners.metrics import score
from vidcap.pipelines import caption, train
from vidcap.pipelines.commands.train import main

BOTH = ["looks", "moves"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return toy_cache(tmp_path_factory.mktemp("toy"))


def quick(cache, out, *, config=None, **options):
    return train(cache, out=out, config=config or small(), **{"features": BOTH, "meteor": False} | options)


def read(path):
    return json.loads(path.read_text())


@pytest.mark.parametrize("model", ["tdconved", "tdconved-1", "tdconved-2"])
def test_each_variant_learns_from_concatenated_features(cache, tmp_path, model):
    trained = quick(cache, tmp_path, model=model, epochs=12)
    assert trained.predictions == {
        each: truth(each) for each, split in toy_splits().items() if split == "test"
    }
    assert read(tmp_path / "run.json")["sizes"]["feature_width"] == 3 + 2


@pytest.mark.parametrize(("standardize", "contrast"), [(True, 1.4), (False, 1.0)])
def test_the_search_has_a_contrast_only_where_the_mean_is_known(cache, tmp_path, standardize, contrast):
    quick(cache, tmp_path, config=small(train={"standardize": standardize}), epochs=1)
    assert read(tmp_path / "run.json")["settings"]["search"]["contrast"] == contrast


def test_a_contrast_without_a_mean_is_refused_in_training_and_in_captioning(cache, tmp_path):
    raw, stressed = small(train={"standardize": False}), {"search": {"contrast": 1.4}}
    with pytest.raises(InputError, match="standardize = false"):
        quick(cache, tmp_path, config=raw | stressed, epochs=1)
    quick(cache, tmp_path, config=raw, epochs=1)
    with pytest.raises(InputError, match="standardize = false"):
        caption(tmp_path, cache=cache, config=stressed)


def test_one_of_the_features_alone_tells_half(cache, tmp_path):
    predictions = quick(cache, tmp_path, features="looks", epochs=12).predictions
    assert all(text.split()[1] == truth(each).split()[1] for each, text in predictions.items())
    assert any(text != truth(each) for each, text in predictions.items())


def test_the_command_writes_scores_predictions_and_the_split(cache, tmp_path, capsys):
    run, config = tmp_path / "runs" / "a", write_config(tmp_path / "small.toml", small(train={"epochs": 9}))
    options = ["--features", "looks", "--features", "moves", "--epochs", "3", "--no-meteor"]
    assert (
        main([str(cache), "--model", "tdconved", "--out", str(run), "--config", str(config), *options]) == 0
    )
    metrics, splits, output = read(run / "metrics.json"), read(run / "split.json"), capsys.readouterr()

    assert {each: name for name, ids in splits.items() for each in ids} == toy_splits()
    for split in ("val", "test"):
        predictions = {each["image_id"]: each["caption"] for each in read(run / f"predictions-{split}.json")}
        references = {each: [truth(each)] * 2 for each in splits[split]}
        assert metrics[split] == pytest.approx(score(predictions, references, meteor=False).corpus)
        assert f"{100 * metrics[split]['CIDEr']:.1f}" in output.out
    ciders = [each["val_cider"] for each in metrics["epochs"]]
    assert len(ciders) == 3
    assert metrics["val"]["CIDEr"] == pytest.approx(ciders[metrics["best_epoch"] - 1])
    assert metrics["val"]["CIDEr"] >= 0.7 * max(ciders)
    assert "covering 100.0%" in output.err and "Epoch 3/3" in output.err and "Epoch" not in output.out

    files = sorted(run.iterdir())
    assert sorted(each.suffix for each in files) == [".html", *[".json"] * 6, ".safetensors"]
    assert len({each.stat().st_mode for each in files}) == 1
    assert not any(str(cache.parent).encode() in each.read_bytes() for each in files)


def test_validation_and_test_data_teach_nothing(tmp_path):
    cache = toy_cache(tmp_path / "all")
    add_captions(cache, [("018", "a zebra " * 9, "val"), ("029", "a yak " * 9, "test")])
    quick(cache, tmp_path / "first", epochs=1)
    quick(toy_cache(tmp_path / "few", toy_splits(val=2, test=1)), tmp_path / "second", epochs=1)
    for name in ("weights.safetensors", "vocabulary.json"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_the_seed_decides_the_weights_whatever_the_memory(cache, tmp_path):
    for name, seed, megabytes in (("a", 1, 1024), ("b", 1, 0), ("c", 2, 1024)):
        config = small(model={"dropout": 0.2}, train={"memory_megabytes": megabytes})
        quick(cache, tmp_path / name, config=config, epochs=1, seed=seed)
    a, b, c = ((tmp_path / name / "weights.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_features_are_standardized_only_if_asked(cache, tmp_path):
    quick(cache, tmp_path, config=small(train={"standardize": False}), epochs=1)
    assert load_file(tmp_path / "weights.safetensors")["standardize.scale"].tolist() == [1] * 5


@pytest.mark.parametrize("counts", [(3, 0, 0), (1, 1, 1)])
def test_three_videos_are_enough(tmp_path, caplog, counts):
    cache = toy_cache(tmp_path, toy_splits(*counts))
    trained = quick(cache, tmp_path / "run", epochs=25)
    assert trained.best_epoch == 25 and "last epoch is kept" in caplog.text
    assert len(read(tmp_path / "run" / "predictions-test.json")) == counts[2]
    assert bool(trained.val) == bool(trained.test) == bool(counts[1])
    captions = caption(tmp_path / "run", cache=cache, split="train").captions
    assert captions == {each: truth(each) for each in toy_splits(counts[0], 0, 0)}


def test_patience_ends_a_run_that_no_longer_gains(tmp_path, caplog):
    cache = toy_cache(tmp_path, toy_splits(6, 2, 0))
    add_captions(cache, [("006", "a cat on a mat", "val"), ("007", "a pet sleeps all day", "val")])
    trained = quick(cache, tmp_path / "run", config=small(train={"patience": 2}), epochs=50)
    assert trained.best_epoch + 2 <= trained.epochs < 50
    assert "2 epochs with no gain" in caplog.text


def test_captions_without_words_are_counted(tmp_path, caplog):
    cache = toy_cache(tmp_path, toy_splits(3, 0, 0))
    add_captions(cache, [("002", "?!", "train")])
    quick(cache, tmp_path / "run", epochs=1)
    assert "1 caption with no word" in caplog.text
    assert read(tmp_path / "run" / "split.json")["train"] == ["000", "001"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "tdconv"}, "tdconved-1"),
        ({"features": None}, "looks, moves.*--features"),
        ({"features": "sounds"}, "sounds"),
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"seed": -1}, "seed"),
        ({"device": "gpu"}, "device must be"),
        ({"device": "cuda:999"}, "cuda:999"),
        ({"config": {"model": {"kernel": 4}}}, "kernel must be odd"),
        ({"config": {"train": {"learningrate": 1}}}, "learning_rate"),
        ({"config": {"search": {"beam": 0}}}, "beam"),
        ({"config": {"train": {"max_caption_words": 3}}}, "has 4 words.*max_caption_words"),
        ({"model": "tsa-ed", "config": {"train": {}}}, "--trajectories --transitions"),
    ],
)
def test_unusable_input_is_named_and_writes_nothing(cache, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        quick(cache, tmp_path / "run", **options)
    assert not list(tmp_path.iterdir())


def test_no_training_video_is_exit_2(tmp_path, capsys):
    cache = toy_cache(tmp_path, toy_splits(0, 2, 2), names=["looks"])
    assert main([str(cache), "--out", str(tmp_path / "run")]) == 2
    assert "no video with a caption is in the training split" in capsys.readouterr().err


def test_a_damaged_artifact_stops_the_run_before_any_epoch(cache, tmp_path, capsys):
    copy = shutil.copytree(cache, tmp_path / "cache")
    next(copy.rglob("*.h5")).write_bytes(b"not HDF5")
    assert main([str(copy), "--out", str(tmp_path / "run"), "--features", *BOTH]) == 2
    errors = capsys.readouterr().err
    assert "vidcap-cache verify" in errors and "Epoch" not in errors
