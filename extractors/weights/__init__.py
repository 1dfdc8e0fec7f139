"""Weights files: where they are published, fetching them, and their hashes."""
