"""Vision transformers saved by OpenAI, OpenCLIP or `transformers`, renamed for the library that runs them.

A file in any other layout is returned as it is. What is returned is then checked name by name.
"""

import re

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

_OPENAI_CLIP = {
    r"^visual\.": "",
    r"^conv1\.": "patch_embed.proj.",
    r"^class_embedding": "cls_token",
    r"^positional_embedding": "pos_embed",
    r"^ln_pre\.": "norm_pre.",
    r"^ln_post\.": "norm.",
    r"^transformer\.resblocks\.": "blocks.",
    r"\.ln_(\d)\.": r".norm\1.",
    r"\.in_proj_": ".qkv.",
    r"\.out_proj\.": ".proj.",
    r"\.c_fc\.": ".fc1.",
    r"\.c_proj\.": ".fc2.",
}
_TRANSFORMERS_CLIP = {
    r"^visual_projection\.": "head.",
    r"^vision_model\.(embeddings\.)?": "",
    r"^patch_embedding\.": "patch_embed.proj.",
    r"^class_embedding": "cls_token",
    r"^position_embedding\.weight": "pos_embed",
    r"^pre_layrnorm\.": "norm_pre.",  # spelt so in the files
    r"^post_layernorm\.": "norm.",
    r"^encoder\.layers\.": "blocks.",
    r"\.layer_norm(\d)\.": r".norm\1.",
    r"\.self_attn\.out_proj\.": ".attn.proj.",
    r"\.self_attn\.([qkv])_proj\.": r".attn.\1.",
}
_OPENAI_TEXT = {
    r"^token_embedding": "text_model.embeddings.token_embedding",
    r"^positional_embedding": "text_model.embeddings.position_embedding.weight",
    r"^ln_final": "text_model.final_layer_norm",
    r"^transformer\.resblocks": "text_model.encoder.layers",
    r"\.ln_(\d)\.": r".layer_norm\1.",
    r"\.attn\.": ".self_attn.",
    r"\.c_fc\.": ".fc1.",
    r"\.c_proj\.": ".fc2.",
}
_TRANSFORMERS_DINOV2 = {
    r"^embeddings\.": "",
    r"^patch_embeddings\.projection\.": "patch_embed.proj.",
    r"^position_embeddings": "pos_embed",
    r"^layernorm\.": "norm.",
    r"^encoder\.layer\.": "blocks.",
    r"\.attention\.attention\.([qkv])[a-z]+\.": r".attn.\1.",
    r"\.attention\.output\.dense\.": ".attn.proj.",
    r"\.layer_scale(\d)\.lambda1": r".ls\1.gamma",
}


def clip_for_timm(tensors: Tensors) -> Tensors:
    """The image tower and its projection, which timm calls the head."""
    if "visual.proj" in tensors:
        tensors = _renamed(tensors, _OPENAI_CLIP, r"visual\.")
        tensors["head.weight"] = tensors.pop("proj").transpose(0, -1)
    elif "visual_projection.weight" in tensors:
        tensors = _renamed(tensors, _TRANSFORMERS_CLIP, r"vis(ion_model|ual_projection)\.(?!.*position_ids)")
    else:
        return tensors
    for name, new_axes in (("cls_token", (None, None)), ("pos_embed", (None,))):
        if name in tensors:
            tensors[name] = tensors[name][new_axes]
    return {**tensors, "head.bias": torch.zeros(tensors["head.weight"].shape[:1])}


def clip_text_for_transformers(tensors: Tensors) -> Tensors:
    """The text tower and its projection, or nothing if the file lacks them."""
    if "text_projection" not in tensors:
        return _renamed(tensors, {}, r"text_(model|projection)\.(?!.*position_ids)")
    text = _renamed(tensors, _OPENAI_TEXT, r"token_embedding|positional_embedding|ln_final|transformer\.")
    for name in [name for name in text if ".in_proj_" in name]:
        for letter, part in zip("qkv", text.pop(name).chunk(3), strict=False):
            text[name.replace("in_proj_", f"{letter}_proj.")] = part
    return text | {"text_projection.weight": tensors["text_projection"].transpose(0, -1)}


def dinov2_for_timm(tensors: Tensors) -> Tensors:
    if "encoder.layer.0.layer_scale1.lambda1" not in tensors:
        return tensors
    return _renamed(tensors, _TRANSFORMERS_DINOV2, r"(?!embeddings\.mask_token)")


def _renamed(tensors: Tensors, renames: dict[str, str], kept: str) -> Tensors:
    """Also joins each attention's query, key and value into one layer."""
    result: Tensors = {}
    for name, tensor in tensors.items():
        if re.match(kept, name):
            for pattern, replacement in renames.items():
                name = re.sub(pattern, replacement, name)
            result[name] = tensor
    for query in [name for name in result if ".attn.q." in name]:
        parts = [query.replace(".q.", f".{letter}.") for letter in "qkv"]
        if all(part in result and result[part].shape == result[query].shape for part in parts):
            result[query.replace(".q.", ".qkv.")] = torch.cat([result.pop(part) for part in parts])
    return result
