"""The generated corpus: short passages about invented things, for trying the product without a download.

A passage describes two things of one kind. An unanswerable question is a near miss: it asks of one thing what the
passage tells only of the other, or of neither. Some facts name their subject with a pronoun, so matching words is not
enough.
"""

import random
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qa.data.example import Answer, Example

VERSION = 1  # raise it whenever the output changes: it keys the cache
_PASSAGES = {"train": 4000, "dev": 300}
_PASSAGES_PER_ARTICLE = 20
_SYLLABLES = [a + b + c for a in "bdfgklmnprstvz" for b in "aeiou" for c in ("", "l", "n", "r")]


def _name(rng: random.Random) -> str:
    return "".join(rng.choices(_SYLLABLES, k=rng.randint(2, 3))).capitalize()


def _person(rng: random.Random) -> str:
    return f"{rng.choice(['', '', 'Captain ', 'Doctor '])}{_name(rng)} {_name(rng)}"


def _place(rng: random.Random) -> str:
    return rng.choice(["{}", "Port {}", "{} Bay", "Upper {}", "{} Valley"]).format(_name(rng))


def _year(rng: random.Random) -> str:
    return str(rng.randint(1700, 1899))


def _count(rng: random.Random) -> str:
    return f"{rng.choice(['', 'about ', 'over '])}{rng.randint(2, 90) * 10}"


def _goods(rng: random.Random) -> str:
    goods = ["salt", "timber", "wool", "copper", "dried fish", "blue glass", "honey", "black tea", "rope", "amber"]
    return " and ".join(rng.sample(goods, rng.randint(1, 2)))


class _Fact(NamedTuple):
    value: Callable[[random.Random], str]
    statements: str  # alternatives between bars; {s} is the subject and {v} the value
    questions: str


_KINDS = {
    "town": [
        _Fact(_year, "{s} was founded in {v}|{s} dates from {v}", "When was {s} founded|In what year did {s} begin"),
        _Fact(_year, "{s} burned down in {v}|in {v} a fire swept {s}", "When did {s} burn|When was the fire in {s}"),
        _Fact(_person, "{s} is governed by {v}|{v} rules {s}", "Who governs {s}|Who is in charge of {s}"),
        _Fact(_person, "{s} was planned by {v}|{v} laid out {s}", "Who planned {s}|Who drew the plan of {s}"),
        _Fact(_goods, "{s} exports {v}|{s} sells {v} abroad", "What does {s} export|Which goods leave {s}"),
        _Fact(_count, "{s} has {v} houses|{v} houses stand in {s}", "How many houses has {s}|How large is {s}"),
    ],
    "ship": [
        _Fact(
            _year, "{s} was launched in {v}|{s} first sailed in {v}", "When was {s} launched|When did {s} first sail"
        ),
        _Fact(_year, "{s} sank in {v}|in {v} a storm wrecked {s}", "When did {s} sink|In what year was {s} lost"),
        _Fact(_place, "{s} was built at {v}|the yard at {v} made {s}", "Where was {s} built|Which yard made {s}"),
        _Fact(_place, "{s} was bound for {v}|{s} headed to {v}", "Where was {s} going|What port was {s} bound for"),
        _Fact(_person, "{v} commanded {s}|{s} sailed under {v}", "Who commanded {s}|Who was the master of {s}"),
        _Fact(_goods, "{s} carried {v}|{s} was loaded with {v}", "What did {s} carry|What was the cargo of {s}"),
    ],
    "machine": [
        _Fact(_person, "{s} was invented by {v}|{v} devised {s}", "Who invented {s}|Whose idea was {s}"),
        _Fact(_person, "{s} was repaired by {v}|{v} later mended {s}", "Who repaired {s}|Who put {s} right"),
        _Fact(_place, "{s} is kept in {v}|the museum in {v} shows {s}", "Where is {s} kept|Where can {s} be seen"),
        _Fact(_count, "{s} weighs {v} pounds|{s} is {v} pounds heavy", "How heavy is {s}|How many pounds is {s}"),
        _Fact(_count, "{s} has {v} gears|{v} gears drive {s}", "How many gears has {s}|How many gears are in {s}"),
        _Fact(_goods, "{s} sorts {v}|{s} was made to grade {v}", "What does {s} sort|Which goods does {s} grade"),
    ],
}
_ASIDES = ["", "", "", "", "by most accounts, ", "records show that ", "as is well known, "]


def generate(split: str) -> list[Example]:
    rng = random.Random(f"practice {split}")
    return [example for number in range(_PASSAGES[split]) for example in _passage(rng, split, number)]


def pairs(count: int = 48) -> list[tuple[str, str]]:
    """Some (context, question) to try a reader on."""
    examples = generate("dev")
    return [(each.context, each.question) for each in examples[:: len(examples) // count][:count]]


def _passage(rng: random.Random, split: str, number: int) -> Iterator[Example]:
    kind, facts = rng.choice(list(_KINDS.items()))
    subjects = [_name(rng), _name(rng)]
    context = ""
    told: dict[tuple[str, _Fact], Answer] = {}
    for subject in subjects:
        for position, fact in enumerate(rng.sample(facts, rng.randint(2, 3))):
            mention = "it" if position and rng.random() < 0.5 else rng.choice([subject, f"the {kind} {subject}"])
            before, after = (rng.choice(_ASIDES) + rng.choice(fact.statements.split("|"))).split("{v}")
            before, value = before.format(s=mention), fact.value(rng)
            sentence = f"{before}{value}{after.format(s=mention)}. "
            sentence = sentence[0].upper() + sentence[1:]
            told[subject, fact] = Answer(sentence[len(before) :][: len(value)], len(context) + len(before))
            context += sentence
    untold = [(subject, fact) for subject in subjects for fact in facts if (subject, fact) not in told]
    of_the_other = [pair for pair in untold if any(pair[1] == fact for _, fact in told)]
    misses = dict.fromkeys([rng.choice(of_the_other or untold), rng.choice(untold)])
    title = f"Generated {split} article {number // _PASSAGES_PER_ARTICLE}"
    for index, (subject, fact) in enumerate([*rng.sample(list(told), 3), *misses]):
        question = rng.choice(fact.questions.split("|")).format(s=subject) + "?"
        answers = (told[subject, fact],) if (subject, fact) in told else ()
        yield Example(f"practice-{split}-{number}-{index}", context.rstrip(), question, answers, title)
