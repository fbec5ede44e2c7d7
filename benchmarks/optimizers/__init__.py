"""mfopt against other optimizers: `python -m benchmarks.optimizers.run`, then `.report`, from the repository's root."""
