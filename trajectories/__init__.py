"""Dense trajectories, their clusters and their descriptors."""
