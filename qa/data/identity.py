"""When two passages, or two questions, are the same. Stored ids, splits and models rest on these keys: keep them."""

import functools
import hashlib
import re
import unicodedata

QUOTES = "\"'`´‘’‚‛“”„‟‹›«»′″ʼ「」『』"
_QUOTE, _DASH = re.compile(f"[{QUOTES}]"), re.compile("[‐‑‒–—−]")
_UNSEEN = re.compile(r"[\s\x00-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]+")


def folded(text: str) -> str:
    """The text apart from its case, spacing, invisible characters, kind of quote or dash, and Unicode form."""
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", _QUOTE.sub("'", text)).casefold())
    return _UNSEEN.sub("", _DASH.sub("-", _QUOTE.sub("'", plain)))


@functools.lru_cache(maxsize=64)  # a passage's questions come together
def passage_key(context: str) -> str:
    """16 hexadecimal digits."""
    return _digest(folded(context))


def question_key(context: str, question: str) -> str:
    """16 hexadecimal digits. The same words asked of another passage are another question."""
    return _digest(passage_key(context) + folded(question))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
