"""Uncertainty for any Model: budgets, Monte Carlo, sensitivity and calibration."""
