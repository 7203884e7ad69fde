"""What differs between languages: whether spaces separate words, and which words of an answer are scored."""

import functools
import re
import string
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from qa.system.errors import UserError

ENGLISH = "en"

_KANA, _THAI = "\u3040-\u30ff\uff66-\uff9f", "\u0e00-\u0e7f"
_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
UNSPACED = re.compile(f"[{_HAN}{_KANA}{_THAI}]")  # one character of a script that is written without spaces
# Longer than a word, so text that has been split into words beforehand has few such runs.
_UNSPACED_RUN = re.compile(f"[{_HAN}{_KANA}{_THAI}\u3001-\u303f\uff01-\uff5e]{{7,}}")
_TELLING_SCRIPTS = {"th": _THAI, "ja": _KANA}
UNSPACED_LANGUAGES = {"zh": "Chinese", "ja": "Japanese", "th": "Thai"}
_TAG = re.compile(r"([a-z]{2,3})([-_][a-z0-9]+)*")
_OTHER_CODES = {"no": "nb", "nor": "nb", "vie": "vi", "cmn": "zh", "arb": "ar"}  # which spaCy's own list lacks
# Over a tenth of the words of English prose, and rare in other languages.
_ONLY_ENGLISH = re.compile("the|and|that|with|from|this|it|are|were|does|did|what|who|when|where|which|why|how")


def _words(names: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(names.split())})\b")


# English follows SQuAD's script, and the others MLQA's (Lewis et al. 2020).
_ARTICLES = {
    ENGLISH: _words("a an the"),
    "ar": re.compile("ال"),  # wherever these two letters stand
    "de": _words("das dem den der des die ein eine einem einen einer eines"),
    "es": _words("el la las los un una unas unos"),
    "vi": _words("chiếc cái của là những"),
}
PUBLISHED_RULES = sorted({*_ARTICLES, "hi", "zh"})
_MLQA_HAN = re.compile("[\u4e00-\u9fa5]")
_ASCII_PUNCTUATION = dict.fromkeys(map(ord, string.punctuation))


@functools.cache
def _all_punctuation() -> dict[int, None]:
    marks = (code for code in range(sys.maxunicode) if unicodedata.category(chr(code))[0] == "P")
    return dict.fromkeys(marks) | _ASCII_PUNCTUATION


def answer_words(text: str, language: str = ENGLISH) -> list[str]:
    """What scoring compares: lower-case words without punctuation and articles, or single unspaced characters."""
    text = text.lower().translate(_ASCII_PUNCTUATION if language == ENGLISH else _all_punctuation())
    if language in _ARTICLES:
        text = _ARTICLES[language].sub(" ", text)
    elif language == "zh":
        text = _MLQA_HAN.sub(r" \g<0> ", text)
    elif language not in PUBLISHED_RULES:
        text = UNSPACED.sub(r" \g<0> ", text)
    return text.split()


def plain_code(tag: str) -> str:
    """The language of a tag such as `de-CH` or `no`, by a code that spaCy knows. Other text stays as it is."""
    found = _TAG.fullmatch(tag.strip().lower())
    return _OTHER_CODES.get(found[1], found[1]) if found else tag


def language_code(tag: str) -> str:
    """The one code by which a language is scored: `de`, also for `deu` or `de-CH`."""
    code = plain_code(tag)
    if not _TAG.fullmatch(code):
        raise UserError(f"The language is {tag!r}. Give its code, such as {', '.join(PUBLISHED_RULES)}.")
    if len(code) == 2:
        return code
    from spacy.util import find_matching_language

    return find_matching_language(code) or code


def scoring_notice(texts: Sequence[str], language: str, option: str) -> str | None:
    """Whose rules score these passages and questions, if that may surprise. `option` is how to choose others."""
    if language not in UNSPACED_LANGUAGES and (found := unspaced_language(texts)):
        return (
            f"The text seems to be in {UNSPACED_LANGUAGES[found]}, but is scored by the rules for {language!r}. "
            f"To score it by its own, add {option}{found}."
        )
    if language not in PUBLISHED_RULES:
        return f"MLQA has no rules for scoring {language!r}, so no word counts as an article."
    words = re.findall(r"\b[^\W\d]+\b", " ".join(text[:1000] for text in set(texts)).lower())
    english = [word for word in words if _ONLY_ENGLISH.fullmatch(word)]
    if language == ENGLISH and len(words) >= 5 and len(english) < len(words) / 50:
        return (
            "The text does not seem to be English, but is scored by SQuAD's English rules. "
            f"To score it by its own, add {option}CODE, with a code such as de or es."
        )
    return None


def unspaced_language(contexts: Iterable[str]) -> str | None:
    """Chinese, Japanese or Thai, if over a fifth of these passages are written in it, without spaces."""
    passages = set(contexts)
    runs = ((text, "".join(_UNSPACED_RUN.findall(text))) for text in passages if not text.isascii())
    unspaced = [run for text, run in runs if len(run) > len(text) / 4]
    if len(unspaced) <= len(passages) / 5:
        return None
    sample = "".join(unspaced)[:100_000]
    shares = {code: len(re.findall(f"[{script}]", sample)) / len(sample) for code, script in _TELLING_SCRIPTS.items()}
    return next((code for code, share in shares.items() if share > 0.1), "zh")
