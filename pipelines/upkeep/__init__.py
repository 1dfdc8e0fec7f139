"""What `vidcap-cache` does: look into a cache, check it, trim it, and move features in and out."""
