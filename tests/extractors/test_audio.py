"""MFCCs against transformers' mel spectrogram and SciPy's DCT, and rows against known times."""

from fractions import Fraction

import av
import numpy as np
import pytest
from scipy import fft
from transformers import audio_utils

from support.jobs import call
from support.videos import write_numbered
from vidcap.artifacts import open_features
from vidcap.artifacts.stages import Source
from vidcap.extractors.audio.mfcc import FLOOR, HOP, RATE, WINDOW, Mfcc
from vidcap.extractors.audio.stage import SoundStage
from vidcap.extractors.video.decode import decode, open_reader
from vidcap.extractors.video.settings import DecodeSettings, Sampling
from vidcap.extractors.video.spans import Spans
from vidcap.pipelines import caption, extract, train
from vidcap.pipelines.commands.extract import main

CODECS = {"mp4": "aac", "mkv": "flac", "avi": "pcm_s16le", "ts": "mp2", "mov": "pcm_s16le"}


def write(path, samples, rate=48_000, *, picture_at=0, sound_at=0, pause=(0, 0), layout="mono"):
    """As long as the samples, at 10 frames a second. The packets within `pause` are left out."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", rate=10, width=32, height=32)
        sound = container.add_stream(CODECS[path.suffix[1:]], rate=rate, layout=layout)
        for index in range(10 * len(samples) // rate):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), index % 256, np.uint8), format="rgb24")
            frame.pts = index + 10 * picture_at
            container.mux(video.encode(frame))
            part = samples[index * rate // 10 : (index + 1) * rate // 10].astype(np.float32)
            piece = av.AudioFrame.from_ndarray(
                np.tile(part, (sound.channels, 1)), format="fltp", layout=layout
            )
            piece.rate, piece.time_base, piece.pts = (
                rate,
                Fraction(1, rate),
                (index + 10 * sound_at) * rate // 10,
            )
            container.mux([each for each in sound.encode(piece) if not pause[0] <= index / 10 < pause[1]])
        container.mux([*video.encode(), *sound.encode()])
    return path


def tone(start, seconds=6, rate=48_000):
    times = np.arange(seconds * rate) / rate
    return 0.3 * np.sin(2 * np.pi * 440 * times) * (times >= start)


def rows(source, **sampling):
    decode(source, [stage := SoundStage(Mfcc(), Sampling(**sampling))], DecodeSettings())
    return stage.finish()


def heard(source):
    record = rows(source, fps=5)
    return record.times_seconds[record.features[:, 0] > 10].round(2).tolist()


def test_rows_are_the_mean_and_deviation_of_the_libraries_mfccs(tmp_path):
    noise = np.random.default_rng(0).standard_normal(23 * RATE)  # over two blocks
    samples = (
        3000 * noise * np.sin(np.arange(len(noise)) / RATE) ** 2 + 9000 * tone(5, 23, RATE)
    ).round() / 2**15
    filters = audio_utils.mel_filter_bank(WINDOW // 2 + 1, 40, 0, RATE / 2, RATE, mel_scale="htk")
    options = {"power": 2.0, "center": False, "mel_filters": filters, "log_mel": "dB", "reference": FLOOR}
    decibels = audio_utils.spectrogram(
        samples, audio_utils.window_function(WINDOW), WINDOW, HOP, min_value=FLOOR, **options
    )
    expected = fft.dct(decibels.T, norm="ortho")[:, :20]
    np.testing.assert_allclose(Mfcc()(samples), expected, atol=1e-3)

    record = rows(Source(str(write(tmp_path / "a.mov", samples, RATE))), frames=7)
    middles = (np.arange(len(expected)) * HOP + WINDOW / 2) / RATE
    nearest = np.abs(middles[:, None] - record.times_seconds).argmin(1)
    for row, found in enumerate(record.features):
        part = expected[nearest == row]
        np.testing.assert_allclose(found, [*part.mean(0), *part.std(0)], atol=1e-2)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_tone_shows_first_in_the_row_for_its_time(tmp_path, suffix):
    path = str(write(tmp_path / f"a.{suffix}", tone(2), layout="stereo"))
    assert heard(Source(path))[0] == 2.0 and heard(Source(path, 1.4, 4))[0] == 0.6
    reader = open_reader(Source(path, 0.4), DecodeSettings())
    assert heard(lambda _: Spans(reader).span(1.2, 3))[0] == 0.4


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
def test_late_tracks_and_pauses_keep_their_place(tmp_path, suffix):
    def times(samples, **options):
        return heard(Source(str(write(tmp_path / f"a.{suffix}", samples, **options))))

    assert times(tone(2), sound_at=1)[0] == 3.0 and times(tone(2), picture_at=1)[0] == 1.0
    assert times(tone(4), pause=(1, 3))[0] == 4.0


def test_rows_repeat_with_their_frames(tmp_path):
    record = rows(Source(str(write(tmp_path / "a.mov", tone(0.5, 1)))), frames=25)
    assert len(record.features) == 25 and len(np.unique(record.spans_seconds, axis=0)) == 10
    assert np.isfinite(record.features).all()


def test_a_video_with_no_sound_is_counted_and_all_goes_through_to_captions(tmp_path):
    write_numbered(tmp_path / "videos/mute.mp4", 9)
    for start in (1, 4):
        write(tmp_path / f"videos/tone{start}.mp4", tone(start))
    (tmp_path / "c.csv").write_text(
        "id,caption,split\nmute,no sound,train\ntone1,early,train\ntone4,late,train"
    )
    cache, options = tmp_path / "cache", ("--features", "mfcc", "--captions", tmp_path / "c.csv")
    result = call(main, tmp_path / "videos", "--cache", cache, *options, "--workers", 1)
    assert result.status == 0 and "No sound, and so zeros, in 1 video: mute" in result.out
    assert extract(cache=cache, features="mfcc").silent == ["mute"]
    assert np.array_equal(open_features(cache, "mfcc")["mute"], np.zeros((25, 40)))
    train(
        cache, model="mp-lstm", out=tmp_path / "run", config={"model": {"width": 64}}, epochs=60, meteor=False
    )
    said = caption(tmp_path / "run", tmp_path / "videos", workers=1).captions
    assert said == caption(tmp_path / "run", cache=cache).captions and len(set(said.values())) > 1
