"""The commands' Python twins."""
