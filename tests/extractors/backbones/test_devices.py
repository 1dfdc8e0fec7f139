import numpy as np
import pytest
import torch

from support.backbones import cosines, embed, error, load, pictures, published
from vidcap.artifacts import errors
from vidcap.artifacts.errors import InputError, VideoError
from vidcap.extractors import devices
from vidcap.extractors.backbones.backbone import Backbone
from vidcap.extractors.backbones.loading import check_backbone, choose_precision
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.backbones.table import BACKBONES
from vidcap.extractors.devices import has_native_bfloat16, lists_bfloat16, usable_gpus, worker_devices
from vidcap.extractors.weights.files import Weights


def pretend(monkeypatch, gpus, driver=13, built_for=13):
    monkeypatch.setattr(devices, "_ask_driver", lambda: (gpus, driver))
    monkeypatch.setattr(devices, "_torch_cuda_major", lambda: built_for)


def test_gpus_are_counted_as_torch_counts_them():
    assert usable_gpus()[0] == (torch.cuda.device_count() if torch.cuda.is_available() else 0)
    assert devices._torch_cuda_major() == (torch.version.cuda and int(torch.version.cuda.split(".")[0]))


def test_workers_take_turns_over_the_gpus(monkeypatch):
    pretend(monkeypatch, 3)
    assert worker_devices("auto", 5) == ["cuda:0", "cuda:1", "cuda:2", "cuda:0", "cuda:1"]
    assert worker_devices("cuda:0,2", 3) == ["cuda:0", "cuda:2", "cuda:0"]
    assert worker_devices("cpu", 2) == ["cpu", "cpu"]
    with pytest.raises(InputError, match="the last GPU is cuda:2"):
        worker_devices("cuda:3", 1)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [((0,), "no NVIDIA GPU"), ((1, 13, None), "without CUDA"), ((1, 12), "driver has 12")],
)
def test_an_unusable_gpu_is_passed_over_unless_it_is_asked_for(machine, cause, monkeypatch):
    pretend(monkeypatch, *machine)
    assert worker_devices("auto", 1) == ["cpu"]
    with pytest.raises(InputError, match=cause):
        worker_devices("cuda", 1)


def test_bfloat16_is_chosen_only_where_it_is_known_to_be_fast(monkeypatch):
    assert lists_bfloat16("flags\t\t: avx2 avx512_bf16\n" * 2)
    assert not lists_bfloat16("flags\t\t: avx2 avx512_bf16\nflags\t\t: avx2 amx_bf16\n")
    assert not lists_bfloat16("Features\t: asimd bf16\n")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "avx2")
    assert not has_native_bfloat16()
    assert choose_precision(BACKBONES["resnet50"], "auto", "cpu") == "fp32"
    assert choose_precision(BACKBONES["resnet50"], "auto", "cuda:1") == "fp16"


@pytest.mark.parametrize(
    ("name", "precision", "device", "message"),
    [
        ("resnet50", "fp16", "cpu", "fp16 needs a GPU"),
        ("resnet50", "int8", "cuda", "CPU only"),
        ("clip-vit-b32", "int8", "cpu", "cannot run in int8; resnet18"),
        ("resnet50", "int8", "cpu", r'pip install "vidcap\[int8\]"'),
        ("x3d", "auto", "cpu", r'pip install "vidcap\[pytorchvideo\]"'),
    ],
)
def test_what_cannot_run_is_refused_before_the_weights_are_read(
    name, precision, device, message, monkeypatch
):
    pretend(monkeypatch, 1)
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=message):
        check_backbone(name, Weights("unread", "0"), NetworkSettings(precision, device))


class SmallGpu:
    def __init__(self, room, failure):
        self.room, self.failure, self.sizes = room, failure, []

    def features(self, inputs):
        self.sizes.append(len(inputs))
        if len(inputs) > self.room:
            raise self.failure
        return inputs[:, :, 0, 0]


def on(runner):
    spec = BACKBONES["resnet18"]
    return Backbone(spec, spec.preprocessing, runner, 3, torch.device("cpu"), 8, {"precision": "fp16"})


@pytest.mark.parametrize(
    "failure", [torch.OutOfMemoryError("full"), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when")]
)
def test_running_out_of_memory_halves_the_batch_and_loses_no_row(failure):
    frames, gpu = pictures(9, 32, 32), SmallGpu(3, failure)
    backbone = on(gpu)
    assert np.array_equal(embed(backbone, frames), embed(on(SmallGpu(8, failure)), frames))
    assert gpu.sizes == [8, 4, 2, 2, 2, 2, 1]
    assert backbone.batch_size == 2
    with pytest.raises(VideoError, match="no memory left for one input"):
        embed(on(SmallGpu(0, failure)), frames)


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="illegal memory access"):
        embed(on(SmallGpu(0, RuntimeError("CUDA error: an illegal memory access"))), pictures(2, 32, 32))


def test_an_overflow_fails_the_video():
    runner = SmallGpu(8, None)
    runner.features = lambda inputs: (inputs[:, :, 0, 0] * 1e9).half()
    with pytest.raises(VideoError, match=r"NaN or infinity in fp16\. Try --precision fp32"):
        embed(on(runner), pictures(1, 32, 32))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", ["resnet50", "timm:resnet50.a1_in1k"])
def test_every_gpu_gives_the_cpus_features(name):
    weights, frames = published("resnet50"), pictures(4)
    cpu = load(name, weights)
    for device in worker_devices("cuda", torch.cuda.device_count()):
        exact, half = (load(name, weights, precision, device=device) for precision in ("fp32", "auto"))
        assert error(embed(exact, frames), embed(cpu, frames)) < 1e-3
        assert error(exact.maps(frames), cpu.maps(frames)) < 1e-3
        assert cosines(embed(half, frames), embed(cpu, frames)).min() > 0.995
