"""The table of stages, their keys, and the one function from a video to its records."""
