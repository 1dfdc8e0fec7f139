"""`vlm`: the language model with LoRA (Hu et al., ICLR 2022). Only the adapter is trained and saved."""

from peft import LoraConfig, inject_adapter_in_model

from ....parsing.pretrained_tokenizer import PretrainedTokenizer
from ...settings import Sizes
from .language import LanguageModel
from .settings import VlmSettings

_ATTENTION, _FEED_FORWARD = ["q_proj", "k_proj", "v_proj", "o_proj"], ["gate_proj", "up_proj", "down_proj"]


class Vlm(LanguageModel):
    def __init__(self, settings: VlmSettings, sizes: Sizes, tokenizer: PretrainedTokenizer) -> None:
        super().__init__(settings.prompt, sizes, tokenizer)
        adapter = LoraConfig(
            r=settings.rank,
            lora_alpha=settings.scale * settings.rank,  # pyright: ignore[reportArgumentType]
            target_modules=_ATTENTION + _FEED_FORWARD * (settings.adapt == "all"),
        )
        inject_adapter_in_model(adapter, self.body)
