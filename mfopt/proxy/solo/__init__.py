"""The backbone alone: one flow field as a function of x, y and z."""
