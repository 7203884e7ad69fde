"""Which questions are trained on and which are scored: a single file's split, its folds, and a folder's files."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa import UserError
from qa.config.schema import CorpusConfig
from qa.data.partition import folds_of, train_and_dev, without_held_out
from qa.data.prepare import prepare
from qa.data.sources import find_data
from tests.support.data import example, write_squad

QUESTIONS = [example(f"Café {number} sold rope.", answer="rope", id=str(number)) for number in range(200)]
RESPELLED = [
    replace(each, id=f"again {each.id}", context=each.context.replace("é ", "E\u0301") + " ", question="Which?")
    for each in QUESTIONS
]
CHANGED = [replace(each, title=f"article {int(each.id) % 7}") for each in reversed(QUESTIONS)] + RESPELLED


def dev_ids(examples, seed=0):
    return {each.id for each in train_and_dev(examples, 0.2, seed)["dev"]}


def prepared(folder, files, **settings):
    for name, examples in files.items():
        write_squad(folder / name, examples)
    return prepare(folder, "none", CorpusConfig(**settings))[0]


def test_a_passage_keeps_its_side_when_its_file_grows_is_sorted_or_gains_titles():
    before, after = dev_ids(QUESTIONS[:100]), dev_ids(CHANGED)
    assert 10 < len(before) < 30
    assert before == after & {each.id for each in QUESTIONS[:100]} != dev_ids(QUESTIONS[:100], seed=1)
    assert all((each.id in after) == (f"again {each.id}" in after) for each in QUESTIONS)


def test_the_train_side_of_a_split_gets_a_whole_dev_that_takes_nothing_from_train_as_it_grows():
    rest = train_and_dev(QUESTIONS, 0.2, 0)["train"]
    assert 25 < len(dev_ids(rest)) < 55
    assert dev_ids(rest[:80]) == dev_ids(rest) & {each.id for each in rest[:80]}


def test_a_passage_keeps_its_fold_and_its_spellings_are_held_out_together(tmp_path):
    def folds(examples):
        dev = prepare(write_squad(tmp_path / "a.json", examples), "none", CorpusConfig(folds=3))[0].dev
        return dict(zip(dev.ids, folds_of(dev, 3), strict=True)), {dev.ids[at] for at in without_held_out(dev, 0.3)}

    (before, _), (after, selection) = folds(QUESTIONS[:100]), folds(CHANGED)
    assert set(before.values()) == {0, 1, 2}
    assert before.items() < after.items()
    assert all(after[each.id] == after[f"again {each.id}"] for each in QUESTIONS)
    assert all((each.id in selection) == (f"again {each.id}" in selection) for each in QUESTIONS)


@given(st.lists(st.sampled_from(QUESTIONS), min_size=2, max_size=5, unique=True), st.sampled_from([0.01, 0.5]))
def test_even_a_tiny_file_has_two_sides_and_loses_nothing(examples, share):
    train, dev = train_and_dev(examples, share, 0).values()
    assert train
    assert dev
    assert sorted(train + dev, key=examples.index) == examples


def test_passages_that_the_users_own_files_share_are_reported_however_they_are_spelled(tmp_path):
    info = prepared(tmp_path, {"train.json": QUESTIONS[:9], "dev.json": RESPELLED[:2]}).info
    assert info.warnings() == ["dev: 2 of its passages are also in train, so scores on it will be too high."]


def test_questions_of_dev_are_left_out_of_test(tmp_path):
    corpus = prepared(tmp_path, {"train.json": QUESTIONS[:3], "dev.json": QUESTIONS[4:7], "test.json": QUESTIONS[3:9]})
    assert (corpus.dev.ids, corpus.test.ids) == ([*"456"], [*"378"])
    assert "test: 3 of its questions are also in dev, so they are left out of test." in corpus.info.warnings()


def test_a_test_file_that_equals_dev_is_not_used(tmp_path):
    dev = QUESTIONS[5:9]
    corpus = prepared(tmp_path, {"train.json": QUESTIONS[:5], "dev.json": dev, "test.json": dev[::-1]})
    assert corpus.test is None
    assert corpus.info.warnings() == ["test: it repeats the questions of dev, so it is not used."]


@pytest.mark.parametrize(
    "train",
    [
        {"train.json": QUESTIONS[:100]},
        {"train_val.json": QUESTIONS[:100]},
        {"train-00000-of-00002.json": QUESTIONS[:60], "train-00001-of-00002.json": QUESTIONS[60:100]},
    ],
    ids=["train", "train_val", "shards"],
)
@pytest.mark.parametrize("under", ["", "data/"])
def test_without_a_dev_file_dev_is_taken_from_all_of_train(train, under, tmp_path):
    files = train | {"test-00000-of-00001.json": QUESTIONS[100:110]}
    corpus = prepared(tmp_path, {under + name: each for name, each in files.items()}, dev_share=0.2, folds=3)
    assert set(corpus.dev.ids) == dev_ids(QUESTIONS[:100])
    assert sorted(map(int, corpus.train.ids + corpus.dev.ids + corpus.test.ids)) == list(range(110))


def files_of(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return {split: [path.name for path in paths] for split, paths in find_data(folder).files.items()}


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00002-0a1b2c3d4e5f6a7b.parquet", "data/train-00001-of-00002-77aa77aa77aa77aa.parquet"],
        ["train/0000.parquet", "train/0001.parquet"],
    ],
)
def test_other_names_of_shards(names, tmp_path):
    assert files_of(tmp_path, *names, "dataset_infos.json") == {"train": [name.split("/")[1] for name in names]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train-v1.1.json", "train-v2.0.json"], "several train files"),
        (["de/train-0-of-2.json", "en/train-1-of-2.json"], "several train files"),
        (["train-00000-of-00003.json", "train-00002-of-00003.json"], "one of 3 shards, but it has 2"),
        (["dev.json", "test.json"], "has no train file"),
    ],
)
def test_files_that_are_not_one_whole_split_are_refused(names, message, tmp_path):
    with pytest.raises(UserError, match=message):
        files_of(tmp_path, *names)


def test_a_folders_workbooks_count_only_where_its_other_files_are_not_enough(tmp_path):
    assert list(files_of(tmp_path, "train.xlsx", "dev.xlsx", "test.xlsx")) == ["train", "dev", "test"]
    assert files_of(tmp_path, "train.csv", "dev.csv") == {"train": ["train.csv"], "dev": ["dev.csv"]}


def test_a_file_whose_answers_are_all_blank_is_refused(tmp_path):
    blank = [replace(each, answers=()) for each in QUESTIONS[:9]]
    with pytest.raises(UserError, match=r"a\.json: no question has an answer"):
        prepare(write_squad(tmp_path / "a.json", blank), "none", CorpusConfig())
    with pytest.raises(UserError, match=r"dev\.json: no question has an answer"):
        prepared(tmp_path, {"train.json": QUESTIONS[9:20], "dev.json": blank})
