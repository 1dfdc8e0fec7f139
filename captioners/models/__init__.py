"""The captioners, one file each."""
