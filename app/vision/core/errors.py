"""Errors that are the caller's to fix. Each message says what was wrong and what to do."""


class InputError(Exception):
    """The input or the options can't be used."""


class LimitError(InputError):
    """The input is over a stated limit, or asks for more work than one request may have."""
