"""From a run and videos to captions."""
