"""spaCy's tokeniser, made to split wherever an answer may begin or end."""

import re
from typing import NamedTuple

from .errors import UserError

# Invisible marks are blanked one for one, so that offsets still point into the untouched text.
_BLANKS = re.compile("[\\s\x00\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]")
# spaCy keeps `1921–1922`, `B-52`, `1/4` and `war.[3]` whole.
_JOINTS = re.escape('-‐‑–—−/[]()"“”:;%$£€°')
_LONGEST_WORD = 200  # spaCy's time grows with the square of a run's length
_PARTS = re.compile(f"[{_JOINTS}]|[^{_JOINTS}]{{1,{_LONGEST_WORD}}}")
# Most of English: letters, and perhaps a mark after a small one. spaCy gives the same tokens, but slowly.
_PLAIN = re.compile(r"([A-Za-z]+)((?<=[a-z])[.,?]|)")
_MOST_CHUNKS = 500_000  # that are remembered, so that a server's memory stays bounded
PACKAGES = {"ja": "sudachipy sudachidict_core", "th": "pythainlp", "vi": "pyvi"}


class Tokens(NamedTuple):
    words: list[str]
    starts: list[int]  # in characters


class Tokenizer:
    """Whitespace is never a token, and each token is an exact slice of the text."""

    def __init__(self, language: str) -> None:
        import spacy

        try:
            self.language: str = str(spacy.util.get_lang_class(language).lang)  # `de`, also for `deu` or `de-CH`
        except ImportError as error:
            raise UserError(
                f"corpus.language is {language!r}, which spaCy does not know. Give a code such as en, de, zh or ja."
            ) from error
        try:
            self._spacy = spacy.blank(language).tokenizer
        except ImportError as error:
            remedy = f"Run: pip install {PACKAGES[self.language]}" if self.language in PACKAGES else error
            raise UserError(f"corpus.language is {language!r}, and its tokeniser is not installed. {remedy}") from error
        self._exceptions = getattr(self._spacy, "rules", None) or {}
        self._chunks: dict[str, list[tuple[str, int]]] = {}

    def __call__(self, text: str) -> Tokens:
        words, starts, offset = [], [], 0
        for chunk in _BLANKS.split(text):
            for word, start in self._chunks.get(chunk) or self._split(chunk):
                words.append(word)
                starts.append(offset + start)
            offset += len(chunk) + 1
        return Tokens(words, starts)

    def _split(self, chunk: str) -> list[tuple[str, int]]:
        """spaCy splits each run of non-space on its own, so each distinct run needs it once."""
        if len(self._chunks) >= _MOST_CHUNKS:
            self._chunks.clear()
        parts = _PARTS.finditer(chunk)
        pieces = [(word, part.start() + start) for part in parts for word, start in self._tokens(part[0])]
        self._chunks[chunk] = pieces
        return pieces

    def _tokens(self, part: str) -> list[tuple[str, int]]:
        plain = _PLAIN.fullmatch(part) if self.language == "en" else None
        if plain and part not in self._exceptions and plain[1] not in self._exceptions:
            return [(plain[1], 0), (plain[2], len(plain[1]))] if plain[2] else [(part, 0)]
        return [(token.text, token.idx) for token in self._spacy(part)]
