"""The captioners, a folder for each family."""
