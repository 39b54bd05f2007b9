"""Measure optical blur and undo it."""
