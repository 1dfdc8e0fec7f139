"""A cache as examples: features, captions and splits by video id."""
