"""Caption clips with SmolVLM2 as its model card suggests: one clip at a time, in float32.

usage: plain_vlm.py OUT.json VIDEO...
Writes COCO results. Three frames a clip, at the model's own 512 pixels.
"""

import json
import sys
from pathlib import Path

import cv2
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

NAME = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
PROMPT = "Describe this video in one short sentence."


def three_frames(path: str) -> list[Image.Image]:
    capture, frames = cv2.VideoCapture(path), []
    while (read := capture.read())[0]:
        frames.append(read[1])
    return [Image.fromarray(frames[len(frames) * sixth // 6][..., ::-1]) for sixth in (1, 3, 5)]


def main(out: str, *videos: str) -> None:
    processor = AutoProcessor.from_pretrained(NAME, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(NAME, dtype=torch.float32, use_kernels=False)
    content = [{"type": "image"}] * 3 + [{"type": "text", "text": PROMPT}]
    text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    results = []
    for path in videos:
        inputs = processor(text=text, images=[three_frames(path)], return_tensors="pt")
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=24)[
            0, inputs["input_ids"].shape[1] :
        ]
        sentence = processor.decode(tokens, skip_special_tokens=True).split(".")[0].strip()
        results.append({"image_id": Path(path).stem, "caption": sentence})
    Path(out).write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
