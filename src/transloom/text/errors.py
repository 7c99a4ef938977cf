"""The one exception for mistakes that a user can cure."""


class InputError(ValueError):
    """The message names the cause and the cure. The command line prints it alone, and exits with status 2."""
