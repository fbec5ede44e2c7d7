"""Fluid, operating point, flow field and its integrals."""
