"""Placing an answer in its context."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa.data.answers import find, is_guessed, is_repaired, placed
from qa.data.example import Answer, Example


@pytest.mark.parametrize(
    ("marked", "text", "start"),
    [
        ("In 2015 it had <5> arches.", "5", None),
        ("In 2015 it had <5> arches.", "5", 0),
        ("In 201<5> it had 5 arches.", "5", 6),
        ("It is 3.5 m by 5,000 m, with <5> arches.", "5", None),
        ("2015年有<5>个桥拱", "5", None),
        ("The <iron>s rust.", "iron", None),
        ("A party for <Art>.", "art", None),
        ("The Guild and the <guild>.", "guild", None),
        ("The <Guild> and the guild.", "guild", 4),
        ("The <Harbour\r\n Guild> paid.", "harbour  guild", None),
        ("The <Harbour\u00a0Gu\u00adild> paid.", "Harbour Guild", 4),
        ("The <Guild’s “Old Town”> fund.", 'Guild \'s "Old Town"', None),
        ("The <Old Town> fund.", "“Old Town”", None),
        ("The <Guild> paid.", "Guild\0", 4),
        ("In <1921–22>.", "1921-22", None),
        ("Cafe or <Cafe\u0301>.", "Café", None),
        ("Cafe\u0301 or <Cafe>.", "Cafe", None),
        ("Die <Straße> ist eng.", "STRASSE", None),
        ("A <ﬁne> day.", "fine", None),
        ("建于<２０１５>年", "2015", None),
        ("It has <5> arches.", "5.0", None),
        ("<rope> and salt and rope", "rope", -3),
        ("<rope> and salt and rope", "rope", 1),
        ("rope and salt and <rope>", "rope", 17),
        ("rope and salt and <rope>", "rope", 99),
        ("rope and <salt> and rope", " salt", 8),
    ],
)
def test_an_answer_is_placed_as_its_context_spells_it(marked, text, start):
    context = marked.replace("<", "").replace(">", "")
    assert find(Answer(text, start), context) == (marked.index("<"), marked.index(">") - 1)


@pytest.mark.parametrize(
    ("marked", "question"),
    [
        ("In <1990> the mill opened. The school closed in 1990.", "When did the mill open?"),
        ("In 1990 the mill opened. The school closed in <1990>.", "When did the school close?"),
        ("The mill opened in 1990 and the old school closed in <1990>.", "When did the school close?"),
        ("磨坊于1990年开业。学校于<1990>年关闭。", "学校何时关闭？"),
    ],
)
def test_without_an_offset_the_place_that_fits_the_question_is_guessed(marked, question):
    example = Example("q", marked.replace("<", "").replace(">", ""), question, (Answer("1990"),))
    assert placed(example).answers == (Answer("1990", marked.index("<")),)
    assert is_guessed(example)
    assert not is_guessed(placed(example))
    assert not is_guessed(Example("q", "In 1990.", question, (Answer("1990"),)))


@pytest.mark.parametrize(("context", "text"), [("Thus a bus.", "US"), ("A résumé.", "resume"), ("Salt.", "\u200b")])
def test_another_word_is_not_taken_for_the_answer(context, text):
    example = Example("q", context, "?", (Answer(text, 0),))
    assert placed(example).answers == (Answer(text),)
    assert not is_repaired(example)


@given(
    st.lists(st.text("abéệßİ한Ω", min_size=1), min_size=1, max_size=4),
    st.sampled_from(["NFC", "NFD"]),
    st.sampled_from(["NFC", "NFD"]),
    st.sampled_from([str.upper, str.title, str]),
    st.sampled_from([" ", "  ", "\n"]),
)
def test_case_spacing_and_unicode_form_do_not_count(words, form, other_form, case, space):
    spelled = unicodedata.normalize(form, " ".join(words))
    given_answer = Answer(unicodedata.normalize(other_form, case(space.join(words))))
    example = Example("q", f"12 ({spelled}) 34", "?", (given_answer,))
    assert placed(example).answers == (Answer(spelled, 4),)
    assert is_repaired(example)
    assert not is_repaired(placed(example))
