"""A module for each family of networks, whose `build` makes one from a checkpoint."""
