"""What a training leaves: a model's description, and the folder that holds it."""
