"""Channel, blade, surface mesh and blade files."""
