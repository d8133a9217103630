"""Bundled models with their test data and recipes, and example studies."""
