"""Uncertainty for any Model: Monte Carlo, dropout spread and Sobol indices."""
