"""Building blocks of the field models: layers, scaling, optimizers and the training loop."""
