"""A tiny seeded SmolVLM2, saved by transformers, whose tokens are single bytes."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

MARKS = ["<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>", "<image>"]
CONTEXT = 400


def tiny_smolvlm(folder, *, width=16, heads=4, tokens_a_side=2, seed=0, **saving):
    """A frame's row is `tokens_a_side ** 2 * width` wide."""
    from transformers import SmolVLMConfig, SmolVLMForConditionalGeneration

    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({each: at for at, each in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(MARKS)
    shared = {"num_hidden_layers": 2, "intermediate_size": 24, "initializer_range": 0.3}
    text = {"hidden_size": width, "num_attention_heads": heads, "num_key_value_heads": max(1, heads // 2)}
    text |= {"head_dim": 8, "vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": CONTEXT}
    vision = {"hidden_size": 8, "num_attention_heads": 2, "patch_size": 8, "image_size": 16 * tokens_a_side}
    config = SmolVLMConfig(
        text_config=shared | text | {"model_type": "llama"},
        vision_config=shared | vision,
        scale_factor=2,
        image_token_id=tokenizer.token_to_id("<image>"),
        pad_token_id=None,
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        model = SmolVLMForConditionalGeneration(config)
        model.lm_head.weight.data.normal_(std=0.6)
    model.save_pretrained(folder, **saving)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder
