"""Planning and running an extraction."""
