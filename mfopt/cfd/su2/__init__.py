"""SU2 as a solver: its grid, its configuration, and the job that steers it to a converged operating point."""
