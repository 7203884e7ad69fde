"""Searches on data with its own column names, language and lengths of answers."""

import json

import tuner
from qa.data.readers import read_examples
from tests.support import inline
from tests.support.commands import status
from tuner.commands.new_folder import with_corpus
from tuner.commands.request import SearchRequest


def test_a_reference_may_leave_a_searched_limit_to_the_data(corpus, tmp_path):
    search = {"budget": 32, "trials": 6, "rungs": 1, "time_alone": "none", "space": {"max_answer": {"int": [5, 30]}}}
    folder = inline.create(tmp_path, corpus, inline.SEARCH | search | {"references": {"base": {"max_answer": "auto"}}})
    inline.finish(folder)
    assert status(tmp_path)["decision"]["trial"] is not None
    assert tuner.load_results(tmp_path)["max_answer"][0].as_py() == "auto"


def test_a_search_takes_columns_and_a_language_and_warns_of_answers_out_of_reach(dataset, tmp_path):
    rows = [
        {"text": each.context, "question": "?", "answer": each.context} for each in read_examples(dataset / "dev.json")
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    search = inline.SEARCH | {"corpus": {"language": "de", "columns": {"context": "text"}}}
    request = SearchRequest(search, "cpu", tmp_path / "rows.json", "none", {})
    _, corpus, [notice] = with_corpus(request, request.spec_for([]), lambda line: None)
    assert corpus.dev.scoring == "de"
    assert "too long for max_answer 30" in notice
