"""Small seeded TDConvED models and inputs."""

import torch

from vidcap.captioners.batches import VideoBatch
from vidcap.captioners.models.table import MODELS, model_spec
from vidcap.captioners.models.tdconved.settings import TdConvEdSettings
from vidcap.captioners.settings import Sizes

VARIANTS = ("tdconved", "tdconved-1", "tdconved-2")
WORD_MODELS = [name for name, spec in MODELS.items() if not spec.pretrained]
FEATURE_WIDTH = 7


def small_model(name="tdconved", *, vocabulary=12, longest=8, offsets=0.0, seed=0, **settings):
    """In eval mode. `offsets` is the spread of the offsets' weights, which are otherwise zero."""
    torch.manual_seed(seed)
    settings = TdConvEdSettings(**{"width": 6, "attention_width": 5} | settings)
    model = model_spec(name).build(settings, Sizes(FEATURE_WIDTH, vocabulary, longest)).eval()
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            parameter.normal_(std=offsets if ".offset." in key else 0.4)
        model.standardize.mean.normal_()
        model.standardize.scale.uniform_(0.5, 1)
    return model


def random_videos(count, rows=5, seed=0):
    return VideoBatch(torch.randn(count, rows, FEATURE_WIDTH, generator=torch.Generator().manual_seed(seed)))
