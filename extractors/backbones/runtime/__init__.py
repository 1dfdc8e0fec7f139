"""Running a network in PyTorch, with fast paths for convolutions on the CPU."""
