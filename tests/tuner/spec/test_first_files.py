"""Search files as people first write them."""

import re

import numpy as np
import pytest

from qa.config.model_info import read_model_info
from qa.config.resolve import load_config
from qa.system.errors import UserError
from tests.support import inline
from tests.support.data import ROOT
from tests.support.searches import BASE, spec_of, write_search
from tuner.commands import new_folder
from tuner.commands.request import SearchRequest

V1 = ROOT / "tests/fixtures/v1"


def prepared(space, overrides=None, data=None):
    request = SearchRequest(space, "cpu", data, None, overrides or {})
    return new_folder.with_corpus(request, request.spec_for([]), lambda line: None)


def test_a_file_names_its_data_and_its_epochs(dataset, corpus, tmp_path, monkeypatch):
    (tmp_path / "mine").symlink_to(dataset)
    document = inline.SEARCH | {"data": "mine", "vectors": "none", "budget": None, "epochs": 1.5}
    file = write_search(tmp_path / "search.yaml", document | {"optimizer.warmup": 751})
    monkeypatch.chdir(ROOT)
    spec, found, notices = prepared(file)
    assert (spec.budget, found.info.fingerprint) == (750, corpus.info.fingerprint)
    assert "longer than the budget of 750" in notices[-1]
    spec, _, notices = prepared(file, {"budget": 900})
    assert (spec.budget, "warmup" in "".join(notices)) == (900, False)
    assert SearchRequest(file, "cpu", "practice", None, {}).inputs("cpu") == ("practice", "none")
    with pytest.raises(UserError, match="absent does not exist"):
        SearchRequest(file, None, None, None, {"data": "absent"})


def test_a_mapping_is_a_search_and_a_stored_search_starts_another(dataset, corpus, tmp_path):
    mapping = inline.SEARCH | {"data": dataset, "vectors": "none"}
    mapping["space"] = {"model.size": range(2, 5), "batch_size": (8, 16), "optimizer.lr": np.array([0.1, 0.2])}
    del mapping["batch_size"], mapping["optimizer.lr"]
    request, (spec, _, _) = SearchRequest(mapping, "cpu", None, None, {}), prepared(mapping)
    assert [each.values for each in spec.space.values()] == [[2, 3, 4], [8, 16], [0.1, 0.2]]
    origin = new_folder.origin_of(spec, request.file, {}, *request.inputs("cpu"))
    folder = inline.create(tmp_path / "first", corpus, spec.document(), origin)
    for stored in (folder.path, folder.path / "search.json"):
        again, found, _ = prepared(stored, {"seed": 5})
        assert again.settings() == spec.settings() | {"seed": 5}
        assert found.info.fingerprint == corpus.info.fingerprint
    with pytest.raises(UserError, match="cannot hold a function"):
        SearchRequest(mapping | {"space": {"batch_size": lambda: 8}}, None, None, None, {})


def test_a_stored_model_starts_a_search_or_a_run():
    config = load_config(V1 / "model")
    assert config == load_config(V1 / "model/training.json")
    assert config.model == read_model_info(V1 / "model").config.model
    spec = SearchRequest(V1 / "model", "cpu", None, None, {"space.batch_size": [4, 8], "rungs": 1}).spec_for([])
    assert spec.config({"batch_size": config.batch_size}) == config
    assert load_config(V1 / "model", {"epochs": 2}).budget is None


@pytest.mark.parametrize(
    ("definition", "values"),
    [({"int": [0, 20], "step": 8}, [0, 8, 16]), ({"float": [0, 0.3], "step": 0.1}, [0.0, 0.1, 0.2, 0.3])],
)
def test_a_range_may_have_a_step(definition, values):
    assert (
        spec_of(BASE | {"space": {"optimizer.weight_decay": definition}}).space["optimizer.weight_decay"].values
        == values
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.hidden_size": 64}, "Did you mean 'model.width'?"),
        ({"num_samples": 5}, "Did you mean 'trials'?"),
        ({"n_trials": 5}, "Did you mean 'trials'?"),
        ({"warmup_steps": 5}, "Did you mean 'optimizer.warmup'? It counts examples."),
        ({"dataset": "x"}, "Did you mean 'data'?"),
        ({"output_dir": "x"}, "with --output."),
        ({"param_space": {"lr": [1]}}, "Did you mean 'space'?"),
        ({"model.colour": 1}, "'model.colour'. Choose from: model.answerability,"),
        ({"model": "bidaf", "model.num_layers": 1}, "Did you mean 'model.layers'?"),
        ({"space": {"learning_rate": [0.1]}}, "Did you mean 'optimizer.lr'?"),
        ({"space": {"optimizer.lr": {"loguniform": [0.001, 0.1]}}}, "Write {float: [0.001, 0.1], log: true}."),
        ({"space": {"model.blocks": {"randint": [1, 4]}}}, "Write {int: [1, 3]}."),
        ({"space": {"model.heads": {"grid_search": [1, 2]}}}, "Write [1, 2]."),
        ({"space": {"model.width": {"type": "int", "low": 8, "high": 32, "step": 8}}}, "{int: [8, 32], step: 8}."),
        ({"space": {"model.dropout": {"uniform": "some"}}}, "Write a list, {int: [low, high]} or"),
        ({"space": {"model.blocks": {"int": [1, 3], "step": 0.5}}}, "give a whole number above zero"),
        ({"space": {"optimizer.lr": {"float": [0.1, 1], "step": 1e-9}}}, "more than 1,000 values"),
        ({"epochs": 2}, "Keep one of the two"),
        ({"epochs": -1, "budget": None}, "epochs is -1"),
    ],
)
def test_a_hint_names_what_to_write_or_makes_no_guess(changes, message):
    with pytest.raises(UserError, match=re.escape(message)):
        spec_of(BASE | changes)
