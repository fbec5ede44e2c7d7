"""Train, use and score field models on simulation files, outside a study."""
