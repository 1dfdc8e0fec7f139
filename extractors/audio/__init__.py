"""Features of a video's sound."""
