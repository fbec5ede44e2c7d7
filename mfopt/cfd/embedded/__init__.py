"""The embedded solver: steady, compressible, viscous finite volumes in Numba. docs/solver.md gives the method."""
