"""Text against a cache's videos, through a backbone that has a text tower."""
