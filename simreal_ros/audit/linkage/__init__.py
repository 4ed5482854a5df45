"""Closed chains: their mobility, their stroke and the stiffness of their closures."""
