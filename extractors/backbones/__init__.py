"""Frame and clip networks, and their weights."""
