"""The errors that psfkit raises for a user to read."""


class PsfkitError(Exception):
    """An input that cannot be used. The message is one line that names the cause."""


class UsageError(PsfkitError):
    """Options that are wrong whatever the inputs hold."""
