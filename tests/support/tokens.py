"""The word tokenizer's ids, as the vocabularies of released runs have them."""

from functools import partial

from vidcap.captioners.batches import CaptionBatch
from vidcap.parsing.tokenizers import WordTokenizer

PAD, START, END, UNKNOWN, FIRST_WORD = range(5)
caption_batch = partial(CaptionBatch.of, tokens=WordTokenizer.special)
