"""Blocks that several methods share, and the loading of weights."""
