"""The pretrained captioner through the commands, on a tiny model given as a local folder."""

import json
import shutil
from types import SimpleNamespace

import h5py
import psutil
import pytest
from safetensors import safe_open

from support.backbones import pictures
from support.jobs import call
from support.smolvlm import CONTEXT, tiny_smolvlm
from support.toy_corpus import add_captions, toy_cache
from support.videos import write_numbered
from vidcap.artifacts import InputError, open_features
from vidcap.captioners.training.trainer import Trainer
from vidcap.extractors.backbones.finding import find_weights
from vidcap.pipelines import caption, extract, load_captioner, open_dataset, train, train_recipe
from vidcap.pipelines.commands import caption as caption_command
from vidcap.pipelines.commands import extract as extract_command
from vidcap.pipelines.commands import train as train_command
from vidcap.pipelines.experiments.extracting import recipe_needs
from vidcap.pipelines.experiments.recipe_file import read_recipe

TEXT = "Ж <image> 猫"
SPLITS = dict(zip("abcdef", ["train", "train", "val", "val", "test", "test"], strict=True))
LEARNING = {"model": {"adapt": "all"}, "train": {"learning_rate": 0.02, "epochs": 80, "patience": 0}}
SHORT = {"search": {"max_words": 6}}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vlm")
    base, cache = tiny_smolvlm(folder / "base", max_shard_size="30kB"), folder / "cache"
    for number, name in enumerate(SPLITS):
        write_numbered(folder / f"videos/{name}.mp4", 12, first=37 * number)
    extract(folder / "videos", cache, features="smolvlm2", weights={"smolvlm2": base}, workers=1)
    add_captions(cache, [(name, TEXT, split) for name, split in SPLITS.items()])
    run = train(cache, model="vlm", out=folder / "run", config=LEARNING, meteor=False)
    return SimpleNamespace(base=base, cache=cache, videos=folder / "videos", trained=run, run=run.run)


def test_tokens_are_cached_in_half_precision_from_the_middles_of_equal_parts(made):
    with h5py.File(next(made.cache.rglob("*.h5"))) as file:
        assert (file["features"].dtype, file["features"].shape) == ("float16", (2, 4 * 16))
        assert file["frame_indices"][:].tolist() == [3, 9]
    assert open_features(made.cache, "smolvlm2")["a"].dtype == "float32"
    assert open_dataset(made.cache)["a"].features.dtype == "float32"


def test_a_run_learns_captions_as_they_were_written_and_holds_only_its_adapter(made):
    assert caption(made.run, cache=made.cache, split="train").captions == {"a": TEXT, "b": TEXT}
    with safe_open(made.run / "weights.safetensors", "np") as file:
        assert all("lora_" in name or name.startswith("standardize.") for name in list(file.keys()))
    recorded = (made.run / "run.json").read_text()
    assert find_weights("smolvlm2", made.base).sha256 in recorded and str(made.base) not in recorded
    assert "&lt;image&gt;" in (made.run / "report.html").read_text()


@pytest.mark.parametrize("trained", [True, False])
def test_a_copied_run_captions_raw_clips_as_it_does_the_cache(made, tmp_path, trained):
    run = shutil.copytree(made.run, tmp_path / "copy") if trained else "smolvlm2"
    options = {"weights": {"smolvlm2": shutil.copytree(made.base, tmp_path / "moved")}, "config": SHORT}
    cached = caption(run, cache=made.cache, n_best=3, config=SHORT).scored
    raw = caption(run, made.videos / "a.mp4", n_best=3, explain=tmp_path / "pages", **options).scored["a"]
    loaded = load_captioner(run, **options).caption(made.videos / "a.mp4", n_best=3)
    for other in (raw, loaded):
        assert (other.text, other.score) == (cached["a"].text, pytest.approx(cached["a"].score, abs=1e-3))
        assert [each.text for each in other.alternatives] == [each.text for each in cached["a"].alternatives]
    assert cached["a"].score != cached["d"].score and (tmp_path / "pages/a.html").exists()


@pytest.mark.accept
def test_a_loaded_run_holds_memory_flat_over_500_calls(made):
    captioner, frames, sizes = (
        load_captioner(made.run, weights={"smolvlm2": made.base}),
        pictures(2, 48, 64),
        [],
    )
    for _ in range(500):
        captioner.caption(frames)
        sizes.append(psutil.Process().memory_info().rss)
    assert max(sizes[400:]) - max(sizes[:100]) < 10e6


@pytest.mark.parametrize("trained", [True, False])
def test_a_prompt_changes_what_is_asked(made, trained):
    run = made.run if trained else "smolvlm2"
    usual, one, other = (
        caption(run, cache=made.cache, prompt=prompt, config=SHORT).scored["a"].score
        for prompt in (None, "Who?", "<image><end_of_utterance>")
    )
    assert len({usual, one, other}) == 3


@pytest.mark.parametrize("trained", [True, False])
def test_a_contrast_is_refused_since_no_mean_is_known(made, trained):
    with pytest.raises(InputError, match="standardize = false"):
        caption(made.run if trained else "smolvlm2", cache=made.cache, config={"search": {"contrast": 1.4}})


def test_an_answer_that_is_cut_short_is_named(made):
    result = call(
        caption_command.main, "smolvlm2", "--cache", made.cache, "--split", "val", "--prompt", "Who?"
    )
    assert result.status == 0 and "max_words in [search] cut" in result.err


def test_a_folder_wins_over_the_pretrained_models_name(made, tmp_path, monkeypatch):
    shutil.copytree(made.run, tmp_path / "smolvlm2")
    monkeypatch.chdir(tmp_path)
    assert caption("smolvlm2", cache=made.cache).captions["a"] == TEXT


def test_it_starts_from_a_run_and_trains_self_critically(made, tmp_path):
    options = {"init": made.run, "epochs": 1, "meteor": False}
    further = train(made.cache, out=tmp_path / "a", config={"train": {"learning_rate": 1e-6}}, **options)
    critical = train(made.cache, out=tmp_path / "b", self_critical=True, **options)
    assert further.predictions == critical.predictions == made.trained.predictions
    assert "sampled_reward" in (critical.run / "metrics.json").read_text()
    with pytest.raises(InputError, match="do not fit"):
        train(made.cache, out=tmp_path / "c", config={"model": {"rank": 2}}, **options)


def test_an_interrupted_training_ends_with_the_same_weights(made, tmp_path, monkeypatch):
    options, real = {"model": "vlm", "epochs": 3, "meteor": False}, Trainer.run_epoch

    def interrupted(self, advance):
        if self.history:
            raise KeyboardInterrupt
        return real(self, advance)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "run_epoch", interrupted)
        train(made.cache, out=tmp_path / "a", **options)
    assert len(caption(tmp_path / "a", cache=made.cache).captions) == len(SPLITS)
    resumed, whole = (train(made.cache, out=tmp_path / name, **options).run for name in "ab")
    assert (resumed / "weights.safetensors").read_bytes() == (whole / "weights.safetensors").read_bytes()


def test_a_recipe_knows_its_features_and_finds_its_folder(made, tmp_path):
    (tmp_path / "r.toml").write_text('seeds = [0]\n[[rows]]\nmodel = "vlm"')
    assert recipe_needs(read_recipe(tmp_path / "r.toml"), None).features == ["smolvlm2"]
    compared = train_recipe(made.cache, tmp_path / "r.toml", out=tmp_path / "runs", meteor=False)
    assert not compared.failed and "vlm" in compared.text


def test_other_base_weights_are_refused_by_every_command(made, tmp_path):
    other = ["--weights", f"smolvlm2={tiny_smolvlm(tmp_path / 'other', seed=1)}"]
    for main, arguments in [
        (caption_command.main, [made.run, made.videos]),
        (caption_command.main, [made.run, "--cache", made.cache]),
        (caption_command.main, ["smolvlm2", "--cache", made.cache]),
        (train_command.main, [made.cache, "--model", "vlm", "--out", tmp_path / "run"]),
        (train_command.main, [made.cache, "--init", made.run, "--out", tmp_path / "run"]),
    ]:
        result = call(main, *arguments, *other)
        assert (
            result.status == 2 and "other weights of smolvlm2" in result.err and "smolvlm2=DIR" in result.err
        )


def test_a_missing_download_is_exit_2(made, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    for main, arguments in [
        (caption_command.main, [made.run, made.videos]),
        (caption_command.main, ["smolvlm2", made.videos]),
        (extract_command.main, ["--download-only", "--features", "smolvlm2-500m"]),
    ]:
        result = call(main, *arguments)
        assert result.status == 2 and "HF_HUB_OFFLINE" in result.err and "=DIR" in result.err


@pytest.mark.parametrize(
    ("prompt", "message"),
    [("x" * CONTEXT, f"limit is {CONTEXT}"), (" ", "not empty"), ("\udce9", "not valid Unicode")],
    ids=["long", "blank", "undecodable"],
)
def test_a_bad_prompt_is_exit_2(made, prompt, message):
    for run in ("smolvlm2", made.run):
        result = call(caption_command.main, run, "--cache", made.cache, "--prompt", prompt)
        assert result.status == 2 and message in result.err


def test_other_features_are_refused_with_the_command_that_helps(tmp_path):
    with pytest.raises(InputError, match="--features smolvlm2"):
        train(toy_cache(tmp_path), model="vlm", out=tmp_path / "run")


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "tokenizer.json").unlink(), "lacks tokenizer.json"),
        (lambda folder: cut(folder / "tokenizer.json"), "tokenizer.json cannot be used"),
        (lambda folder: cut(folder / "config.json"), "config.json cannot be used"),
        (lambda folder: (folder / "config.json").write_text('{"model_type": "bert"}'), "model_type is bert"),
        (lambda folder: cut(min(folder.glob("*.safetensors"))), "safetensors cannot be used"),
        (lambda folder: min(folder.glob("*.safetensors")).unlink(), "Missing key"),
        (shutil.rmtree, "is not a folder"),
    ],
)
def test_a_damaged_folder_is_refused_and_never_filled_with_random_weights(made, tmp_path, damage, message):
    damage(folder := shutil.copytree(made.base, tmp_path / "base"))
    with pytest.raises(InputError, match=message):
        load_captioner("smolvlm2", weights={"smolvlm2": folder})


def test_code_that_a_folder_names_is_never_run(made, tmp_path):
    folder = shutil.copytree(made.base, tmp_path / "base")
    (folder / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    for each in (config, config["text_config"], config["vision_config"]):
        each["auto_map"] = {"AutoConfig": "theirs.Config", "AutoModel": "theirs.Model"}
        each |= dict.fromkeys(["attn_implementation", "_attn_implementation_internal"], "no-such-attention")
    (folder / "config.json").write_text(json.dumps(config))
    ours, usual = (
        load_captioner("smolvlm2", weights={"smolvlm2": each}, config=SHORT).caption(made.videos / "a.mp4")
        for each in (folder, made.base)
    )
    assert ours == usual and not (tmp_path / "ran").exists()
