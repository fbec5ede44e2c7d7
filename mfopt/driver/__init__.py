"""The OpenMDAO driver, and the protocols that components may offer it."""
