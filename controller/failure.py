"""The one kind of error that is shown to a person as a line of text."""


class Failure(Exception):
    """Something the user can fix. The command prints the message, with no traceback, and exits."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
