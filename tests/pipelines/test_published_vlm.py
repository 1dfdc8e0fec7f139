"""The published SmolVLM2-256M against transformers' own processor and `generate`.

Nothing here is skipped: if the weights cannot be fetched, these tests fail.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from support.backbones import embed, load
from support.plain_vlm import packed_and_plain
from support.smolvlm import MARKS
from vidcap.captioners.batches import VideoBatch
from vidcap.captioners.models.vlm.model import Vlm
from vidcap.captioners.models.vlm.settings import VlmSettings
from vidcap.captioners.settings import Sizes
from vidcap.extractors import read_frames
from vidcap.extractors.backbones.finding import find_weights
from vidcap.parsing.pretrained_tokenizer import PretrainedTokenizer
from vidcap.pipelines import load_captioner
from vidcap.pipelines.demo.scenes import random_scene

NAME = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
EXACT = {"network": {"precision": "fp32"}, "sampling": {"frames": 1}}


@pytest.fixture(scope="module")
def processor():
    from transformers import AutoImageProcessor, AutoProcessor

    # Without torch's Lanczos, transformers would resize by another filter, and not by Pillow's as we do.
    backend = "torchvision" if torch.__version__ >= "2.12" else "pil"
    whole = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
    whole.image_processor = AutoImageProcessor.from_pretrained(
        NAME, do_image_splitting=False, backend=backend
    )
    return whole


@pytest.fixture(scope="module")
def tokenizer():
    return PretrainedTokenizer.at(Path(find_weights("smolvlm2").path))()


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "ball.mp4"
    random_scene(np.random.default_rng(0), "grass", [("red", "ball")]).write(path)
    return read_frames(path, 3)[1]


def chat(processor, prompt, frames):
    content = [*[{"type": "image"}] * len(frames), {"type": "text", "text": prompt}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    return processor(text=text, images=[frames], return_tensors="pt")


def test_tokens_and_a_greedy_answer_are_those_of_transformers(processor, frame):
    from transformers import AutoModelForImageTextToText

    whole = AutoModelForImageTextToText.from_pretrained(NAME, dtype=torch.float32, use_kernels=False)
    inputs, made = chat(processor, prompt := "What colour is the ball?", [frame]), []
    whole.model.connector.register_forward_hook(lambda module, given, tokens: made.append(tokens))
    answer = whole.generate(**inputs, do_sample=False, max_new_tokens=30)[0, inputs.input_ids.shape[1] :]

    backbone = load("smolvlm2", find_weights("smolvlm2"))
    assert_close(torch.from_numpy(embed(backbone, [frame])), made[0].flatten(1), atol=2e-3, rtol=1e-4)
    for other in (frame[:, :101], frame.repeat(9, 0).repeat(9, 1), frame[:5]):
        pixels = processor.image_processor([other], return_tensors="pt").pixel_values[0, 0]
        assert backbone.prepare(other).equal((127.5 * pixels + 127.5).round().byte().permute(1, 2, 0))

    text = load_captioner("smolvlm2", prompt=prompt, config=EXACT).caption([frame]).text
    assert text == processor.decode(answer, skip_special_tokens=True).strip() and "red" in text.lower()


def test_with_no_training_it_writes_one_whole_sentence_of_what_it_sees(frame):
    result = load_captioner("smolvlm2", config=EXACT).caption([frame], n_best=3)
    texts = [each.text for each in (result, *result.alternatives)]
    assert len(set(texts)) == 3 and "red" in result.text
    assert all(text[0].isupper() and text.index(".") == len(text) - 1 for text in texts)


@pytest.mark.accept
def test_the_packed_loss_and_gradients_are_those_of_one_caption_at_a_time(processor, tokenizer, frame):
    sizes = Sizes(64 * 576, len(tokenizer), 9, rows=2, tokens=tokenizer.special)
    model = Vlm(VlmSettings(), sizes, tokenizer)
    context = processor.decode(chat(processor, VlmSettings.prompt, [frame, frame]).input_ids[0])
    videos = VideoBatch(4 * torch.randn(1, 2, 64 * 576, generator=torch.Generator().manual_seed(0)))
    captions = [(0, "a man is cooking"), (0, "a man sings"), (0, "猫が走る。")]
    assert_close(*packed_and_plain(model, tokenizer, context, videos, captions), atol=1e-4, rtol=1e-4)
    assert 4 * sum(each.numel() for each in model.parameters() if each.requires_grad) < 10e6


@pytest.mark.parametrize(
    "caption", [*MARKS, "a <row_1_col_1> b", "Über 猫が走る。", "एक आदमी 🐈", "رجل يطبخ"]
)
def test_captions_keep_their_script_and_special_tokens_stay_text(tokenizer, caption):
    ids = tokenizer.encode(caption)
    assert tokenizer.decode(ids) == caption and not set(ids) & set(tokenizer.marks.values())
