import re
import shutil
import subprocess

import numpy as np
import pytest
import torch

from support.backbones import cosines, embed, error, load, pictures
from support.networks import save_seeded
from vidcap.artifacts import errors
from vidcap.artifacts.errors import InputError, ShortageError, VideoError
from vidcap.extractors import devices
from vidcap.extractors.backbones.backbone import Backbone
from vidcap.extractors.backbones.finding import find_weights
from vidcap.extractors.backbones.loading import check_backbone, choose_precision
from vidcap.extractors.backbones.settings import NetworkSettings
from vidcap.extractors.backbones.table import BACKBONES
from vidcap.extractors.devices import (
    Driver,
    Gpu,
    explain_device,
    has_native_bfloat16,
    lists_bfloat16,
    worker_devices,
)
from vidcap.extractors.weights.files import Weights


def pretend(monkeypatch, gpus, driver=13, built_for=13, error=0):
    """`gpus` is their number, or each one's compute capability."""
    capabilities = [90] * gpus if isinstance(gpus, int) else gpus
    found = [Gpu(f"G{each}", str(at), each, prohibited=not each) for at, each in enumerate(capabilities)]
    monkeypatch.setattr(devices, "_ask_driver", lambda: Driver(found, driver, error or 100 * (not found)))
    monkeypatch.setattr(devices, "_torch_cuda_major", lambda: built_for)
    monkeypatch.setattr(devices, "_torch_architectures", lambda: ["sm_80", "sm_90", "sm_100a", "compute_120"])


@pytest.mark.gpu
def test_gpus_are_seen_as_torch_sees_them():
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    assert set(worker_devices("auto", 16)) == ({f"cuda:{at}" for at in range(count)} or {"cpu"})
    assert devices._torch_cuda_major() == (torch.version.cuda and int(torch.version.cuda.split(".")[0]))
    for at, gpu in enumerate(devices._ask_driver().gpus[:count]):
        assert (gpu.name, divmod(gpu.capability, 10)) == (
            torch.cuda.get_device_name(at),
            torch.cuda.get_device_capability(at),
        )


DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12080; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *gpu, int number) { *gpu = 7 + number; return 0; }
int cuDeviceGetName(char *name, int size, int gpu) { strcpy(name, gpu == 7 ? "Old" : "New"); return 0; }
int cuDeviceGetUuid(char *uuid, int gpu) { memset(uuid, gpu, 16); return 0; }
int cuDeviceGetAttribute(int *value, int which, int gpu) {
    *value = which == 75 ? gpu : which == 76 ? 5 : gpu - 5;
    return 0;
}
"""


def test_a_drivers_answers_are_read(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("building a stand-in for the driver needs a C compiler")
    library = tmp_path / "driver.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=DRIVER, text=True, check=True)
    assert devices._answer("-I", "-S", "-c", devices._LIST_GPUS, library) == [
        [["Old", "07" * 16, 75, True], ["New", "08" * 16, 85, False]],
        12,
        0,
    ]


def test_workers_take_turns_over_the_gpus(monkeypatch):
    pretend(monkeypatch, 3)
    assert worker_devices("auto", 5) == ["cuda:0", "cuda:1", "cuda:2", "cuda:0", "cuda:1"]
    assert worker_devices("cuda:0,2", 3) == ["cuda:0", "cuda:2", "cuda:0"]
    assert worker_devices("cpu", 2) == ["cpu", "cpu"]
    with pytest.raises(InputError, match="the last GPU is cuda:2"):
        worker_devices("cuda:3", 1)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ((0,), "no NVIDIA GPU"),
        ((0, 13, 13, 803), "CUDA error 803"),
        ((1, 13, None), "without CUDA"),
        ((1, 12), "driver has 12"),
        (([70],), "compute capability 7.0"),
        (([103],), "compute capability 10.3"),
        (([0],), "Prohibited"),
    ],
)
def test_an_unusable_gpu_is_passed_over_unless_it_is_asked_for(machine, cause, monkeypatch):
    pretend(monkeypatch, *machine)
    assert worker_devices("auto", 1) == ["cpu"]
    with pytest.raises(InputError, match=cause):
        worker_devices("cuda", 1)
    where, leaves_a_gpu = explain_device("auto")
    assert where.startswith("the CPU: ") and cause in where and leaves_a_gpu == (machine != (0,))


def test_of_unlike_gpus_those_that_torch_has_code_for_are_used(monkeypatch):
    pretend(monkeypatch, [61, 86, 100, 130])
    assert worker_devices("auto", 4) == ["cuda:1", "cuda:2", "cuda:3", "cuda:1"]
    assert re.fullmatch(
        r"cuda:1 \(G86\), .*, and not on cuda:0: .* capability 6\.1.*", explain_device("auto")[0]
    )
    assert explain_device("cuda:2") == ("cuda:2 (G100)", False)


def test_mps_is_used_where_it_is_there_and_asked_for(monkeypatch):
    pretend(monkeypatch, 0)
    monkeypatch.setattr(devices, "_is_apple_silicon", lambda: False)
    with pytest.raises(InputError, match="needs a Mac"):
        worker_devices("mps", 1)
    monkeypatch.setattr(devices, "_is_apple_silicon", lambda: True)
    assert worker_devices(NetworkSettings(device="mps").device, 2) == ["mps", "mps"]
    assert worker_devices("auto", 1) == ["cpu"] and "--device mps" in explain_device("auto")[0]


def test_int8_is_refused_where_openvino_only_simulates_it(int8, monkeypatch):
    from vidcap.extractors.backbones.int8 import openvino_runtime

    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    probe = openvino_runtime.has_integer_convolutions.__wrapped__
    monkeypatch.setattr(openvino_runtime, "has_integer_convolutions", probe)
    assert choose_precision(BACKBONES["resnet50"], "int8", "cpu") == "int8"
    core = openvino_runtime.import_openvino().Core
    compile_model, off = core.compile_model, {"LP_TRANSFORMS_MODE": False}
    monkeypatch.setattr(core, "compile_model", lambda *given: compile_model(*given[:-1], given[-1] | off))
    with pytest.raises(InputError, match="only simulates"):
        choose_precision(BACKBONES["resnet50"], "int8", "cpu")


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


def on(runner, device="cpu"):
    spec = BACKBONES["resnet18"]
    return Backbone(spec, spec.preprocessing, runner, 3, torch.device(device), 8, {"precision": "fp16"})


@pytest.mark.parametrize(
    "failure", [torch.OutOfMemoryError("full"), RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when")]
)
def test_running_out_of_memory_halves_the_batch_and_loses_no_row(failure):
    frames, gpu = pictures(9, 32, 32), SmallGpu(3, failure)
    backbone = on(gpu)
    assert np.array_equal(embed(backbone, frames), embed(on(SmallGpu(8, failure)), frames))
    assert gpu.sizes == [8, 4, 2, 2, 2, 2, 1]
    assert backbone.batch_size == 2


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("count", "room", "sizes"), [(1, 8, [1]), (3, 8, [4]), (13, 8, [8, 8]), (7, 3, [8, 3, 3, 1])]
)
def test_a_gpus_batches_come_in_few_sizes_and_keep_their_rows(on_gpu, count, room, sizes):
    frames, gpu = pictures(count, 32, 32), SmallGpu(room, torch.OutOfMemoryError("full"))
    with on_gpu():
        rows = embed(on(gpu, "cuda:0"), frames)
    assert gpu.sizes == sizes and error(rows, embed(on(SmallGpu(8, None)), frames)) < 1e-6


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="a pretended GPU has no memory of its own")
def test_a_real_gpu_with_little_memory_gives_the_same_rows(tmp_path):
    backbone = load("resnet18", find_weights("resnet18", save_seeded("resnet18", tmp_path)), device="cuda:0")
    expected = embed(backbone, frames := pictures(128, 32, 32))
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 200 * 2**20  # the first layer's output alone is 392 MB
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        assert error(embed(backbone, frames), expected) < 1e-3 and backbone.batch_size < 64
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_a_passing_shortage_is_waited_out_and_a_lasting_one_is_no_fault_of_the_video(monkeypatch):
    frames, gpu, waits = pictures(4, 32, 32), SmallGpu(0, torch.OutOfMemoryError("full")), []
    monkeypatch.setattr(
        "time.sleep", lambda seconds: waits.append(seconds) or setattr(gpu, "room", 8 * (len(waits) == 2))
    )
    backbone = on(gpu)
    assert len(embed(backbone, frames)) == 4 and backbone.batch_size == 8 and waits == [1, 2]
    gpu.room = 0
    with pytest.raises(ShortageError, match="no memory left for one input"):
        embed(backbone, frames)


def test_other_errors_are_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="illegal memory access"):
        embed(on(SmallGpu(0, RuntimeError("CUDA error: an illegal memory access"))), pictures(2, 32, 32))


def test_an_overflow_fails_the_video():
    runner = SmallGpu(8, None)
    runner.features = lambda inputs: (inputs[:, :, 0, 0] * 1e9).half()
    with pytest.raises(VideoError, match=r"NaN or infinity in fp16\. Try --precision fp32"):
        embed(on(runner), pictures(1, 32, 32))


QUICK = ("resnet18", "siglip", "smolvlm2", "timm:resnet18")
NETWORKS = [name for name, spec in BACKBONES.items() if not spec.hears and not name.startswith("smolvlm2-")]


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(each, marks=[] if each in QUICK else pytest.mark.accept)
        for each in (*NETWORKS, QUICK[-1])
    ],
)
def test_a_gpu_gives_the_cpus_features(name, on_gpu, tmp_path):
    weights = find_weights(name, save_seeded(name.removeprefix("timm:"), tmp_path))
    cpu = load(name, weights)
    frames = pictures(max(2, cpu.spec.window.length), 120, 160)
    expected, maps = embed(cpu, frames), cpu.maps(frames) if cpu.spec.has_maps else None
    with on_gpu():
        exact = load(name, weights, device="cuda:0")
        assert error(embed(exact, frames), expected) < 1e-3
        assert maps is None or error(exact.maps(frames), maps) < 1e-3
    if torch.cuda.is_available():
        assert cosines(embed(load(name, weights, "auto", device="cuda:0"), frames), expected).min() > 0.995
