"""The grid, the embedded solver and adapters to other solvers."""
