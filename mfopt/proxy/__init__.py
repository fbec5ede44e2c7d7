"""The hyper-net that predicts a flow field from a blade surface."""
