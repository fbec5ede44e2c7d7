"""A proxy in plain x, y and z, for simulations whose channel is not known; and the paper's model."""
