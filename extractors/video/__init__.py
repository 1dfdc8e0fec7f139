"""Frames from video files, as a player would show them."""
