"""Lens profiles, their file, and the library of lens designs."""
