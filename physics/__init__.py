"""Ground truth: a solver for each sensor, and the data that its surrogate learns from."""
