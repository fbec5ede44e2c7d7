"""The OpenMDAO components."""
