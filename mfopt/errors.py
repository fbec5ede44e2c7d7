"""The error that users are meant to read."""


class MfoptError(Exception):
    """Bad input, or a run that cannot go on. The CLI prints the message with no traceback."""


class BadCase(MfoptError):
    """A fault at `key` of a case that shows only once the case is used."""

    def __init__(self, key: tuple[str, ...], cause: str) -> None:
        super().__init__(f"{'.'.join(key)}: {cause}")
        self.key, self.cause = key, cause
