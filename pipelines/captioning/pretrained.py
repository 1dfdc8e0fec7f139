"""SmolVLM2 with no training, described as a run would be, so that it captions through the same code."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...artifacts.cache import Cache
from ...artifacts.errors import require
from ...artifacts.pretrained import row_width, smolvlm_config
from ...artifacts.variants import Variant
from ...captioners.models.vlm.settings import VlmSettings
from ...captioners.settings import SearchSettings, Sizes, TrainSettings
from ...extractors.backbones.finding import find_weights
from ...parsing.pretrained_tokenizer import PretrainedTokenizer
from ..config import Config
from ..dataset.input_spec import InputSpec
from ..dataset.inputs import language_features
from ..extraction.request import read_sampling, read_sections
from ..runs.description import Description
from ..runs.weights import WeightFinder
from ..stages.keys import network_key, stage_variant

if TYPE_CHECKING:
    from ...captioners.interface import Captioner

# Left to itself the model writes paragraphs that begin "The video shows". These make it write a caption.
PROMPT, OPENING, SEARCH = VlmSettings.prompt, "A", SearchSettings(max_words=40, length_penalty=0.0)
# The answer to a user's own prompt is left as the model gives it.
_PLAIN_SEARCH = SearchSettings(beam=1, max_words=200)


def describe_pretrained(name: str, prompt: str | None, config: Config, weights: WeightFinder) -> Description:
    """`name` is a backbone's. With a cache it may be NAME@TAG, and the cache decides the frames."""
    if weights.cache is not None:
        variant = language_features(Cache.open(weights.cache), name)
    else:
        variant = _raw_variant(name, config, weights)
    frames = variant.settings["sampling"].get("frames")
    require(isinstance(frames, int), f'{name} needs a fixed number of frames a video, not fps or "all".')
    folder = Path(weights.find(variant).path)
    tokenizer, search = PretrainedTokenizer.at(folder)(), _PLAIN_SEARCH if prompt else SEARCH
    width = row_width(smolvlm_config(folder))
    sizes = Sizes(width, len(tokenizer), search.max_words or 0, frames, tokens=tokenizer.special)
    settings, train = VlmSettings(prompt or PROMPT), TrainSettings(standardize=False)
    return Description("vlm", settings, train, search, sizes, tokenizer, InputSpec([variant]), "")


def build_pretrained(about: Description, prompt: str | None) -> "Captioner[Any, Any]":
    from ...captioners.models.vlm.language import LanguageModel
    from ...captioners.models.vlm.untrained import OneSentence

    assert isinstance(about.tokenizer, PretrainedTokenizer)
    if prompt:
        return LanguageModel(prompt, about.sizes, about.tokenizer)
    return OneSentence(PROMPT, OPENING, about.sizes, about.tokenizer)


def _raw_variant(name: str, config: Config, weights: WeightFinder) -> Variant:
    sections = read_sections(config)
    sections["sampling"] = read_sampling(config, None, None, name)
    found = find_weights(name, Path(weights.files[name]) if name in weights.files else None)
    key = network_key(name, found, sections["network"].precision)
    return stage_variant("features", sections, name, key, {})
