"""The interfaces on top of the public API."""
