"""Layers that several captioners share."""
