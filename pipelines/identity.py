"""Which settings go into a cache's keys and a recipe's run names.

Those of a class's first release always do. Any other does only when it is not at its default, so that
adding a setting redoes nobody's work. Such a default must therefore mean "as before", and must never change.
"""

from dataclasses import MISSING, asdict, fields
from typing import Any

# By class. Once released, a line never changes.
_FIRST_RELEASE = {
    "DecodeSettings": "decoder pixel_aspect tone_map folder_fps",
    "TrackSettings": "flow remove_camera end_at_cuts short_side max_spread_pixels",
    "ClusterSettings": "max_distance_pixels min_affinity neighbours tracks_per_cluster min_tracks "
    "max_clusters",
    "TddSettings": "frame_step stored_maps normalisation",
    "ParseSettings": "pipeline",
    "TrainSettings": "epochs patience learning_rate batch_size captions_per_video clipping clip_at "
    "average_epochs self_critical min_word_count max_caption_words rows standardize precision",
    "SearchSettings": "beam max_words length_penalty",
    "LstmSettings": "width attention_width dropout feature_dropout",
    "LstmESettings": "width attention_width dropout feature_dropout relevance",
    "TransformerSettings": "width heads blocks dropout feature_dropout",
    "TdConvEdSettings": "width attention_width kernel encoder_blocks decoder_blocks dropout feature_dropout "
    "offset_rate",
    "TsaSettings": "segments embedding_width lstm_width attention_width dropout encoder_dropout encoder_rate "
    "grounding_weight normalize_candidates predictor_embedding_width predictor_width predictor_learning_rate",
}


def identity(settings: Any, *without: str) -> dict[str, Any]:
    """The values that tell these settings from others. `without` names those that change no result."""
    always = _FIRST_RELEASE.get(type(settings).__name__, "").split()
    defaults = {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(settings)
    }
    return {
        name: value
        for name, value in asdict(settings).items()
        if name not in without and (name in always or getattr(settings, name) != defaults[name])
    }
