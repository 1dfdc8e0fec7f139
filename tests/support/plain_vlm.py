"""A `vlm`'s loss as transformers and peft give it, for one caption at a time."""

import torch
from peft import get_peft_model
from tokenizers import Tokenizer

from vidcap.captioners.batches import CaptionBatch


def packed_and_plain(model, tokenizer, context, videos, captions):
    """Twice, the losses and the adapter's gradients. `context` is the chat's text; `captions` are pairs."""
    from transformers import SmolVLMForConditionalGeneration

    torch.manual_seed(0)
    whole = SmolVLMForConditionalGeneration.from_pretrained(
        tokenizer.folder, dtype=torch.float32, use_kernels=False
    )
    get_peft_model(whole.model.text_model, model.body.peft_config["default"])
    ours = {name: each for name, each in model.body.named_parameters() if each.requires_grad}
    theirs = [whole.model.text_model.get_parameter(name) for name in ours]
    for one, other in zip(ours.values(), theirs, strict=True):
        other.data = one.data.normal_(std=0.02).clone()  # at zero, half the gradients would be zero too

    batch = CaptionBatch.of([tokenizer.encode(text) for _, text in captions], tokens=tokenizer.special)
    packed = model.loss(model.encode(videos), batch, torch.tensor([at for at, _ in captions])).captions

    pieces, plain = Tokenizer.from_file(str(tokenizer.folder / "tokenizer.json")), []
    for video, text in captions:
        ids = torch.tensor([pieces.encode(f"{context} {text}<end_of_utterance>").ids])
        embedded, first = whole.get_input_embeddings()(ids).detach(), len(pieces.encode(context).ids)
        embedded[ids == whole.config.image_token_id] = videos.features[video].view(-1, embedded.shape[2])
        logits = whole(inputs_embeds=embedded).logits[0, first - 1 : -1]
        plain.append(torch.nn.functional.cross_entropy(logits, ids[0, first:], reduction="sum"))
    steps = sum(len(each) + 1 for each in batch.sentences)
    return [
        (losses.detach(), torch.autograd.grad(losses.sum() / steps, weights))
        for losses, weights in ((packed, list(ours.values())), (torch.stack(plain), theirs))
    ]
