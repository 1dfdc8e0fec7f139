"""Recipes: a grid of trainings, and one table of what came of them."""
