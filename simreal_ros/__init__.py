"""Close the sim-to-real gap on robot arms."""
