"""A search scores nothing that its start was trained on, and its models know what they have seen."""

import pytest

import qa
from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from qa.data.readers import read_examples
from tests.support import inline
from tests.support.data import write_dataset
from tests.support.searches import spec_of, write_search
from tuner.commands import new_folder, starting_points
from tuner.commands.request import SearchRequest
from tuner.evidence.findings import Findings
from tuner.views.best_model import write_models


def test_a_start_s_training_questions_are_left_out_and_passed_on(trained, dataset, tmp_path):
    seen, fresh = read_examples(dataset / "train.json")[:20], read_examples(dataset / "dev.json")
    data = write_dataset(tmp_path / "data", fresh[:30], seen + fresh[30:])
    search = {"plan": "grid", "preset": "bidaf_fast", "budget": 16, "seeds": 1, "time_alone": "none"}
    search |= {"references": {"tuned": {"start_from": str(trained("bidaf"))}}}
    request = SearchRequest(write_search(tmp_path / "search.yaml", search), "cpu", data, None, {})
    _, corpus, notices = new_folder.with_corpus(request, request.spec_for([]), lambda line: None)
    assert {*corpus.dev.ids} == {each.id for each in fresh[30:]} and "20 of 80 questions are left out" in notices[0]
    folder = inline.create(tmp_path / "search", corpus, search)
    assert not write_models(Findings(folder, inline.finish(folder)))
    best = qa.load_model(folder.path / "best")
    assert [best.evaluate(file)["left_out"] for file in (dataset / "dev.json", data / "dev.json")] == [30, 20]


def test_a_search_that_has_begun_takes_no_start_that_was_trained_on_its_questions(trained, dataset, tmp_path):
    seen, fresh = read_examples(dataset / "train.json")[:20], read_examples(dataset / "dev.json")
    corpus = prepare(write_dataset(tmp_path, fresh, seen), trained("bidaf"), CorpusConfig())[0]
    search = {"plan": "grid", "preset": "bidaf_fast", "references": {"new": {"start_from": str(trained("bidaf"))}}}
    with pytest.raises(qa.UserError, match="was trained on 20 of the questions"):
        starting_points.try_on_corpus(spec_of(search | {"budget": 16}), corpus)
