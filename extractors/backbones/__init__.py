"""Pretrained networks: their table, their weights, and the fast ways to run them."""
