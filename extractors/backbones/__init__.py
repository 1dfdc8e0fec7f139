"""Pretrained networks: their table, and the fast ways to run them."""
