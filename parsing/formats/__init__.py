"""One small reader for each layout of caption file."""
