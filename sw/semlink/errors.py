"""The one exception that users are meant to read."""


class SemlinkError(Exception):
    """A mistake or a missing piece that the user can put right; the message says how.

    The command line prints it without a traceback.
    """
