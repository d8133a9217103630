"""The wake model, its held-out data, and what rebuilds them."""
