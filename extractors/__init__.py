"""Video decoding, and the networks that turn frames into features."""
