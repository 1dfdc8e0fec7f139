"""Models, search, training and metrics."""
