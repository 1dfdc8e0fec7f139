"""Quantising a convolutional network, and running it in OpenVINO."""
