"""Making the weights that the package ships, from simulated events and panoramas alone."""
