import pytest

from qa.data.identity import passage_key, question_key

PASSAGE, QUESTION = "The café's mill opened in 1990.", "When did it open?"


@pytest.mark.parametrize(
    "spelled",
    [
        PASSAGE + " ",
        PASSAGE.upper(),
        "The cafe\u0301’s mill\r\nopened\u00a0in\u200b １９９０.",
    ],
)
def test_spacing_case_and_unicode_form_make_no_other_passage(spelled):
    assert passage_key(spelled) == passage_key(PASSAGE)
    assert question_key(spelled, " when did it  open? ") == question_key(PASSAGE, QUESTION)


def test_other_words_make_another_key():
    other = PASSAGE.replace("1990", "1991")
    assert passage_key(other) != passage_key(PASSAGE)
    assert len({question_key(PASSAGE, QUESTION), question_key(other, QUESTION), question_key(PASSAGE, "Why?")}) == 3


def test_the_keys_never_change():
    assert (passage_key(PASSAGE), question_key(PASSAGE, QUESTION)) == ("5b3fb6f9fdf1bcff", "66e38e0632c8a55e")
