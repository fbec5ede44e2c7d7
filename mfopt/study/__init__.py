"""From a case file to an OpenMDAO problem and its results."""
