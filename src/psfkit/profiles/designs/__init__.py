"""Lens designs, traced with optiland. They need the `designs` extra."""
