"""`vidcap-demo`: generated videos, taken through the whole pipeline."""
