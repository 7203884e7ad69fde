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


def checked_top_k(top_k: int) -> int:
    if top_k not in range(1, MOST_CANDIDATES + 1):
        raise UserError(f"top_k is {top_k!r}: give a whole number from 1 to {MOST_CANDIDATES:,}.")
    return int(top_k)
