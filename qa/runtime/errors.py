"""Refusing what a reader cannot be asked."""

CONTEXT_CHARACTERS = 10_000_000
MOST_CANDIDATES = 1000


class UserError(Exception):
    """A mistake in a command, a setting or a file. Commands print its message alone and exit with 2."""


def checked_text(name: str, text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise UserError(f"The {name} is empty.")
    if len(text) > CONTEXT_CHARACTERS:
        raise UserError(f"The {name} is over the limit of {CONTEXT_CHARACTERS:,} characters.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UserError(f"The {name} is not UTF-8 text.") from None
    return text
