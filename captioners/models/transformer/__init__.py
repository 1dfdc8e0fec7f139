"""The transformer baseline."""
