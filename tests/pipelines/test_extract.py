import hashlib
import json
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from support.jobs import call, raw_inputs, snapshot, vidcap_cache
from support.videos import ODD_VIDEOS, write_numbered
from vidcap.artifacts import InputError, open_features
from vidcap.pipelines import extract
from vidcap.pipelines.commands.extract import main
from vidcap.pipelines.dataset.corpus import open_corpus


def write_captions(job, names, text="a bar moves"):
    path = job.folder / "captions.csv"
    path.write_text("video_id,caption\n" + "".join(f"{name},{text}\n" for name in names))
    return path


def test_adding_videos_and_correcting_a_caption(job):
    old, new = [f"clip{n}" for n in range(12)], [f"added{n}" for n in range(5)]
    job.add(*old)
    captions = write_captions(job, old)
    captions.write_text(captions.read_text().replace("clip3,a bar", "clip3,a bra"))
    assert job.extract("--captions", captions).status == 0
    before, stored = open_corpus(job.cache, None), job.artifacts()
    assert before.captions["clip3"] == ["a bra moves"] and len(set(before.splits.values())) == 3

    job.add(*new)
    result = job.extract("--captions", write_captions(job, old + new))
    assert "5 computed, 12 already stored" in result.out and "5 new, 1 changed (clip3)" in result.err
    assert sorted(job.decodes) == sorted(old + new) and stored.items() <= job.artifacts().items()
    after = open_corpus(job.cache, None)
    assert after.captions == {name: ["a bar moves"] for name in old + new}
    assert before.splits.items() <= after.splits.items()


def test_a_rerun_with_nothing_to_do_writes_nothing_and_imports_nothing_heavy(job):
    job.add("a", "b")
    (job.videos / "junk.mp4").write_text("not a video")
    arguments = job.arguments("--captions", write_captions(job, "ab"))
    assert [call(main, *arguments).status for _ in range(2)] == [1, 1]
    files = snapshot(job.cache)
    script = (
        "import sys; from vidcap.pipelines.commands.extract import main; main(sys.argv[1:]);"
        "print({'torch', 'distributed', 'av', 'h5py', 'cv2', 'numba'} & set(sys.modules))"
    )
    rerun = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
    )
    assert "0 computed, 2 already stored, 1 failed" in rerun.stdout and rerun.stdout.endswith("set()\n")
    assert snapshot(job.cache) == files


def test_touched_moved_and_copied_videos_are_not_computed_again(job):
    job.add("a", "b")
    job.extract()
    os.utime(job.videos / "a.mp4", (1, 1))
    shutil.copy(job.videos / "b.mp4", job.videos / "twin.mp4")
    job.videos = job.videos.rename(job.folder / "elsewhere")
    assert "0 computed, 3 already stored" in job.extract().out
    assert job.info()["videos"]["a"]["path"] == str(job.videos / "a.mp4")
    job.assert_whole()


def test_a_replacement_with_the_same_size_and_time_is_noticed(job):
    job.add("a", "b")
    a, b = (job.videos / "a.mp4"), (job.videos / "b.mp4")
    for path in (a, b):
        path.write_bytes(path.read_bytes().ljust(50_000, b"\0"))
    job.extract()
    times = a.stat()
    a.write_bytes(b.read_bytes())
    os.utime(a, ns=(times.st_atime_ns, times.st_mtime_ns))
    job.extract()
    features = open_features(job.cache, "resnet18")
    np.testing.assert_array_equal(features["a"], features["b"])


def test_other_settings_make_a_variant_beside_the_old_one(job):
    job.add("a")
    labels = [extract(job.videos, job.cache, features="resnet18", frames=n).features[0] for n in (3, 5)]
    assert [len(open_features(job.cache, label)["a"]) for label in labels] == [3, 5]
    with pytest.raises(InputError, match=r"2 variants(.|\n)*sampling.frames 3"):
        open_features(job.cache, "resnet18")
    limits = {"decode": {"max_seconds": 99}, "network": {"batch_size": 7}}
    assert extract(job.videos, job.cache, features="resnet18", frames=3, config=limits).computed == 0


def test_one_decode_feeds_all_stages_and_a_new_backbone_does_not_track_again(job):
    job.add("a")
    assert job.extract("--features", "resnet18", "resnet50", "--trajectories").status == 0
    assert job.decodes == ["a", "a"], "the second is TDD's"
    stored = job.artifacts()
    assert len(stored) == 5
    assert call(main, "--cache", job.cache, "--tdd-backbone", "resnet50").status == 0
    assert len(job.decodes) == 3 and len(job.artifacts()) == 6 and stored.items() <= job.artifacts().items()
    for name in ("sheet.png", "clip.mp4"):
        assert vidcap_cache("show", job.cache, "a", "--to", job.folder / name).status == 0
        assert (job.folder / name).stat().st_size > 1000
    job.add("a")
    assert "has changed" in vidcap_cache("show", job.cache, "a", "--to", job.folder / "new.png").err


def test_an_artifact_says_how_it_was_made_to_plain_h5py(job):
    job.use_real_networks()
    job.add("a")
    job.extract("--frames", 3, "--precision", "fp32")
    [path] = job.artifacts()
    assert hashlib.sha256((job.videos / "a.mp4").read_bytes()).hexdigest().startswith(path.stem)
    with h5py.File(path) as file:
        made = json.loads(file.attrs["provenance"])
        assert file["features"].shape == (3, 512) and file["frame_indices"][()].tolist() == [0, 10, 19]
        np.testing.assert_allclose(file["times_seconds"], [0, 0.4, 0.76])
    assert (made["backbone"], made["layer"], made["precision"]) == ("resnet18", "pool5", "fp32")
    assert made["weights_sha256"] and made["preprocessing"] and made["decoder"] and made["versions"]["vidcap"]


def test_every_odd_video_gets_the_manifests_status(job):
    statuses = {"decodes": "ok", "partial": "damaged", "refused": "failed"}
    entries = json.loads((ODD_VIDEOS / "manifest.json").read_text())
    expected = {
        each["file"]: statuses[each["expect"]] for each in entries if not each["file"].startswith("._")
    }
    job.videos = ODD_VIDEOS
    assert job.extract("--frames", 2).status == 1
    found = {
        os.path.relpath(video["path"], ODD_VIDEOS): video["status"] for video in job.info()["videos"].values()
    }
    assert found == expected


def test_a_failed_video_is_tried_again_when_it_changes_or_on_request(job):
    job.add("good")
    (job.videos / "bad.mp4").write_bytes(b"")
    for name in ("._good.mp4", ".DS_Store", "good.srt"):
        (job.videos / name).write_text("x")
    for flags, tries in [((), 1), ((), 1), (("--retry-failed",), 2)]:
        result = job.extract(*flags)
        assert result.status == 1 and "\n  bad: " in result.out and job.decodes.count("bad") == tries
    assert job.statuses() == {"good": "ok", "bad": "failed"}
    job.add("bad")
    assert job.extract().status == 0 and job.statuses() == {"good": "ok", "bad": "ok"}


def test_pipes_and_broken_links_fail_at_once(job):
    job.add("good")
    os.mkfifo(job.videos / "pipe.mp4")
    (job.videos / "link.mp4").symlink_to("nowhere")
    result = job.extract()
    assert "pipe: cannot be read: not a regular file" in result.out and "link: cannot be read" in result.out
    assert job.decodes == ["good"]


@pytest.mark.parametrize("strict_first", [False, True])
def test_a_damaged_video_is_used_unless_strict(job, strict_first):
    job.add("good")
    path = write_numbered(job.videos / "cut.mp4", 100, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for strict in (strict_first, not strict_first, strict_first):
        result = job.extract(*["--strict"] * strict)
        assert result.status == strict and "\n  cut: " in result.out
        assert job.statuses()["cut"] == ("failed" if strict else "damaged")
        assert ("cut" in open_features(job.cache, "resnet18")) != strict


@pytest.mark.parametrize(
    ("section", "flags"), [("decode", ()), ("tracking", ("--trajectories",))], ids=["decoding", "tracking"]
)
def test_a_video_past_a_limit_is_refused_until_it_is_raised(job, section, flags):
    job.add("a")
    config = job.folder / "limits.toml"
    config.write_text(f"[{section}]\nmax_seconds = 0.5\n")
    result = job.extract(*flags, "--config", config)
    assert result.status == 1 and "max_seconds" in result.out and not job.artifacts()
    assert job.extract(*flags).status == 0


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--features", "resnet5"), "Did you mean resnet50"),
        (("--frames", "0"), "frames must be"),
        (("--frames", "5", "--fps", "2"), "not both"),
        (("--fps", "nan"), "fps must be"),
        (("--workers", "0"), "workers must be"),
        (("--device", "tpu"), "device must be"),
        (("--weights", "resnet18=missing.pt"), "no such weights file"),
        (("--weights", "resnet18=wrong.txt"), "wrong.txt"),
        (("--weights", "vgg19=wrong.txt"), "the backbones in use are: resnet18"),
        (("--captions", "missing.csv"), "missing.csv"),
        (("--captions", "columns.csv"), "columns.csv, line 1"),
        (("--config", "typo.toml"), 'typo.toml, line 2: [sampling] unknown setting "frame"'),
        (("--config", "spacy.toml", "--transitions"), "spacy download xx_none"),
        (("--tdd-backbone", "c3d"), "no convolutional maps"),
    ],
)
def test_unusable_input_is_refused_before_the_cache_is_made(job, monkeypatch, flags, complaint):
    job.add("a")
    monkeypatch.chdir(job.folder)
    (job.folder / "wrong.txt").write_text("not weights")
    (job.folder / "columns.csv").write_text("clip,notes,more\na,b,c\n")
    (job.folder / "typo.toml").write_text("[sampling]\nframe = 3\n")
    (job.folder / "spacy.toml").write_text('[parsing]\npipeline = "xx_none"\n')
    result = job.extract(*flags)
    assert result.status == 2 and complaint in result.err
    assert not job.cache.exists()


def test_a_folder_of_other_files_is_not_made_a_cache(job):
    job.add("a")
    result = call(main, job.videos, "--cache", job.videos)
    assert result.status == 2 and "is not a vidcap cache" in result.err
    assert [path.name for path in job.videos.iterdir()] == ["a.mp4"]


def test_no_id_or_link_leads_a_write_out_of_the_cache(job):
    job.add("a")
    outside = job.folder / "outside"
    outside.mkdir()
    ids = ["../../outside/up", "../outside/near", f"{outside}/absolute", ".."]
    np.savez(job.folder / "in.npz", **dict.fromkeys(ids, np.ones(3)))
    assert vidcap_cache("import", job.cache, job.folder / "in.npz", "--name", "mine").status == 0
    assert job.extract("--captions", write_captions(job, ids)).status == 0
    assert set(job.statuses()) == {"a", *ids}
    assert vidcap_cache("export", job.cache, "--features", "mine", "--to", job.folder / "export").status == 0
    assert len(list((job.folder / "export").glob("*.npy"))) == 4

    shutil.rmtree(job.cache / "artifacts")
    (job.cache / "artifacts").symlink_to(outside)
    result = job.extract()
    assert result.status == 2 and "leads out of the cache" in result.err
    assert not list(outside.iterdir())


def test_a_users_modules_do_not_reach_the_workers(job):
    job.add("a")
    for name in ("parsing", "av", "numpy"):
        (job.folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert job.start().wait(90) == 0


def test_rows_by_time_keep_their_times_in_exports(job):
    uneven = np.concatenate(
        [[0], np.sort(np.random.default_rng(0).choice(np.arange(1, 249), 150, False)), [249]]
    )
    write_numbered(job.videos / "24.mp4", 240, fps=24)
    write_numbered(job.videos / "60.mp4", 600, fps=60)
    write_numbered(job.videos / "variable.mkv", len(uneven), times=uneven / 25)
    assert job.extract("--fps", 2).status == 0
    for to in ("out", "out.h5"):
        assert (
            vidcap_cache("export", job.cache, "--features", "resnet18", "--to", job.folder / to).status == 0
        )
    times = json.loads((job.folder / "out" / "times.json").read_text())
    moments = np.arange(20) / 2
    on_screen = [max(time for time in uneven / 25 if time <= moment) for moment in moments]
    with h5py.File(job.folder / "out.h5") as file:
        for name, expected in [("24", moments), ("60", moments), ("variable", on_screen)]:
            assert len(np.load(job.folder / "out" / f"{name}.npy")) == len(file[name]) == 20
            np.testing.assert_allclose(times[name], expected, atol=1e-3)
            np.testing.assert_allclose(file[name].attrs["times_seconds"], expected, atol=1e-3)


def test_many_rows_go_through_the_disk(job):
    job.add("a")
    extract(job.videos, job.cache, features="resnet18", frames=12_000)
    extract(job.videos, job.folder / "all", features="resnet18", frames="all")
    every = open_features(job.folder / "all", "resnet18")["a"]
    expected = every[np.linspace(0, 19, 12_000).round().astype(int)]
    np.testing.assert_array_equal(open_features(job.cache, "resnet18")["a"], expected)


def test_listing_and_fetching_need_no_cache():
    assert "resnet152" in call(main, "--list-features").out
    name, _, path = call(main, "--download-only", "--features", "resnet18").out.strip().partition("=")
    assert name == "resnet18" and os.access(path, os.R_OK)


def test_int8_is_calibrated_once_for_a_cache_and_travels_with_a_recipe(job, int8):
    job.use_real_networks()
    job.add("a", "b")
    flags = ("--precision", "int8", "--frames", 2)
    assert "Calibrating" in job.extract(*flags).err
    job.add("c")
    result = job.extract(*flags)
    assert "Calibrating" not in result.err and "1 computed, 2 already stored" in result.out

    job.extract("--captions", write_captions(job, "abc"), *flags)
    inputs = open_corpus(job.cache, None).inputs
    raw = raw_inputs(job.videos / "c.mp4", inputs.portable_spec())
    np.testing.assert_array_equal(raw.features[0].features, inputs.features[0]["c"])

    [calibration] = job.cache.glob("calibrations/*.bin")
    calibration.write_bytes(b"damaged")
    assert "vidcap-cache verify" in job.extract(*flags).err
    assert [vidcap_cache("verify", job.cache).status for _ in range(2)] == [1, 0]
