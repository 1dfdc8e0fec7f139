"""A run's inputs for raw videos, made by the same supervised workers that fill a cache, without one."""

from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass

from ...artifacts.errors import InputError
from ...artifacts.files import digest
from ...artifacts.manifests import Video
from ...artifacts.variants import Variant
from ...extractors.backbones.loading import choose_precision
from ...extractors.backbones.table import backbone_spec
from ...extractors.devices import worker_devices
from ...extractors.video.settings import check_decoder
from ..config import Config
from ..console import progress, warn
from ..dataset.input_spec import InputSpec
from ..dataset.inputs import VideoData
from ..extraction.job import ExtractionJob, Network, NetworkId, network_id
from ..extraction.request import read_sections
from ..extraction.summary import cause_lines
from ..extraction.video_tasks import Extracted, VideoTask
from ..runs.description import named_again
from ..sources.discovery import FoundVideo
from ..sources.naming import assign_ids
from ..stages.keys import outdated_sections, settings_of
from ..workers.runner import Runner
from ..workers.settings import JobSettings
from ..workers.tasks import Task
from .opening import Supplied


@dataclass(frozen=True)
class Failed:
    id: str
    cause: str


def plan_inputs(
    spec: InputSpec, supplied: Supplied, config: Config, device: str | None
) -> tuple[tuple[Variant, ...], ExtractionJob]:
    """What to make of each video, and how. Of `config`, only the limits, `[network]` and `[job]` count."""
    if imported := [variant.name for variant in spec.features if variant.kind == "imported"]:
        raise InputError(
            f"this run was trained on imported features ({', '.join(imported)}), which vidcap cannot compute "
            "from raw video. Import the new videos' features with `vidcap-cache import`, and use --cache."
        )
    variants = tuple(dict.fromkeys(each for variant in spec.variants for each in variant.lineage))
    if outdated := sorted({name for variant in variants for name in outdated_sections(variant)}):
        warn(f"warning: the run's inputs came from another version of these stages: {', '.join(outdated)}.")
    sections = read_sections(config, network={"device": device})
    return variants, ExtractionJob(
        config.section("job", JobSettings),
        sections,
        _networks(spec.variants, supplied, sections["network"].device),
        calibrations={digest(each): each for each in spec.calibrations},
    )


def extract_inputs(
    videos: Sequence[FoundVideo], spec: InputSpec, supplied: Supplied, config: Config, device: str | None
) -> Generator[VideoData | Failed, None, None]:
    """Each video as it is finished."""
    variants, job = plan_inputs(spec, supplied, config, device)
    ids, damaged = defaultdict(list), {}  # two ids of a table may name one span
    for video_id, video in assign_ids(videos, {}, lambda source: None).items():
        ids[video.source].append(video_id)
    unhashed = (Video(each.path, each.start_seconds, each.end_seconds, "", None) for each in ids)
    tasks: deque[Task] = deque(VideoTask(each, variants) for each in unhashed)
    with Runner(job) as runner, progress("Captioning", len(videos), "videos") as advance:
        runner.start(job.backbones, job.device, [], len(ids))
        for task, outcome in runner.run(tasks):
            assert isinstance(task, VideoTask)
            for video_id in ids[task.video.source]:
                if isinstance(outcome, Extracted):
                    damaged |= {video_id: outcome.explanation} if outcome.status == "damaged" else {}
                    yield VideoData.of(video_id, task.video.source, spec, outcome.records, None)
                else:
                    yield Failed(video_id, outcome.explanation)
                advance(1)
    warn(*cause_lines("Damaged, and the recovered frames used", damaged))


def _networks(variants: Sequence[Variant], supplied: Supplied, device: str) -> dict[NetworkId, Network]:
    supplied.weights.check_names(variants)
    networks = {}
    for variant in variants:
        name, sha256, code = network_id(variant)
        backbone = (
            named_again(name, code, supplied.backbones, "--features", supplied.if_changed) if code else name
        )
        check_decoder(settings_of(variant)["decode"])
        choose_precision(
            backbone_spec(backbone), variant.settings["network"]["precision"], worker_devices(device, 1)[0]
        )
        networks[name, sha256, code] = Network(backbone, supplied.weights.find(variant, backbone))
    return networks
