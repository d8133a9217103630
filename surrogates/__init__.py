"""Networks that stand in for solvers: their training, their errors and their files."""
