"""Questions without an answer, made by exchanging a name or a number."""

import numpy as np
import pytest
import torch

from qa.config.resolve import resolve
from qa.config.schema import CorpusConfig
from qa.data.augment import NameSwaps
from qa.data.prepare import prepare
from qa.data.vocabulary import Vocabulary
from qa.runtime.windows import cut
from qa.system.errors import UserError
from qa.training.run import train
from qa.training.trainer import Trainer
from tests.support.data import CPU, encode, example, write_dataset

CONTEXT = "The Iraqi ship Velda left Iraq in 1802 with rope , and the ship Orca left the port in 1810 ."
ALIKE = [["Velda", "Orca"], ["1802", "1810"], ["Iraq", "Iraqi"], ["The"], ["rope", "ship"], ["Nowhere"]]


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.build({word: row for row, words in enumerate(ALIKE) for word in words}, np.eye(len(ALIKE)))


def outcomes(question, answer, tokenizer, vocabulary, share=1.0):
    """The question's text and whether it has an answer, for each of 40 windows of it in one batch."""
    split = encode([example(CONTEXT, question, answer)], tokenizer, vocabulary)
    stored = split.question_tokens.values.copy()
    tokens, windows = NameSwaps(split, vocabulary).apply(cut(split, np.zeros(40, int), 2000), share, seed=0)
    assert np.array_equal(split.question_tokens.values, stored)
    assert ((windows.start > 0) == (windows.end > 0)).all()
    texts = [" ".join(split.word_texts[word] for word in tokens.question_tokens.row(row)) for row in windows.question]
    return list(zip(texts, (windows.start > 0).tolist(), strict=True))


def test_one_name_or_number_becomes_the_passages_most_similar_one(tokenizer, vocabulary):
    assert set(outcomes("What did Velda carry in 1802", "rope", tokenizer, vocabulary)) == {
        ("What did Orca carry in 1802", False),
        ("What did Velda carry in 1810", False),
    }


def test_another_form_of_the_same_name_is_never_chosen(tokenizer, vocabulary):
    found = outcomes("What left Iraq", "Velda", tokenizer, vocabulary)
    assert set(found) == {("What left Velda", False), ("What left Orca", False)}


@pytest.mark.parametrize(
    ("question", "answer"),
    [("The ship carried what", "rope"), ("What went Nowhere", "rope"), ("What did Velda sell", None)],
    ids=["no name", "a name that is not near the answer", "no answer"],
)
def test_other_questions_stay_as_they_are(question, answer, tokenizer, vocabulary):
    assert set(outcomes(question, answer, tokenizer, vocabulary)) == {(question, answer is not None)}


def test_only_the_given_share_is_drawn(tokenizer, vocabulary):
    found = outcomes("What did Velda carry", "rope", tokenizer, vocabulary, share=0.25)
    assert 25 <= found.count(("What did Velda carry", True)) <= 35


def test_swaps_change_training_and_a_restored_run_makes_the_same_ones(corpus):
    def trainer(share):
        return Trainer(resolve({"preset": "bidaf_fast", "model.width": 8, "name_swaps": share}), corpus, CPU)

    whole, restored, plain = trainer(0.9), trainer(0.9), trainer(0)
    whole.train_until(32)
    restored.load_state_dict(whole.state_dict())
    for each in (whole, restored, plain):
        each.train_until(96)
    assert whole.loss == restored.loss != plain.loss
    assert all(map(torch.equal, whole.model.parameters(), restored.model.parameters()))


def test_a_model_that_will_always_answer_gets_no_swaps(tmp_path):
    examples = [example(CONTEXT, "What did Velda carry", "rope", id=str(number)) for number in range(8)]
    write_dataset(tmp_path / "data", examples, [example("Orca carried tea .", "What did Orca carry", "tea")])
    corpus, said = prepare(tmp_path / "data", "none", CorpusConfig())[0], []
    for share in (0, 0.9):
        settings = {"preset": "bidaf_fast", "model.width": 8, "name_swaps": share}
        train(resolve(settings), corpus, tmp_path / str(share), said.append)
    assert sum("name_swaps is ignored" in line for line in said) == 1
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("0", "0.9")}) == 1


def test_a_transformer_is_refused():
    with pytest.raises(UserError, match="name_swaps exchanges whole words"):
        resolve({"preset": "transformer", "name_swaps": 0.2})
