"""Training any captioner: batches, the optimiser, and self-critical training."""
