"""Design loops for any Model, on pymoo."""
