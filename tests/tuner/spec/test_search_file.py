import random
import statistics

import numpy as np
import pytest

from qa import Inputs, UserError
from qa.models.factory import model_cost
from qa.scoring import metrics
from tests.support.data import ROOT
from tests.support.searches import BASE, TRIVIAL, record_of, spec_of
from tuner.commands.request import SearchRequest, load_spec, open_space
from tuner.plans import plan_of
from tuner.scheduling.packing import Node
from tuner.spec.checks import example_points, spread_points
from tuner.spec.search_file import PROFILES, bundled, question_of
from tuner.views.describe import heading_of

GRID = {"plan": "grid", "budget": 100}


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("name", bundled())
def test_every_bundled_space_is_valid(name, profile):
    needed = {"start_from": str(ROOT / "tests/fixtures/v1/model")} if name == "own_data" else {}
    spec = load_spec(open_space(name), profile, needed)
    assert spec.total_trials >= 4
    assert "?" in question_of(bundled()[name])
    assert (spec.options.gpus_per_trial != 0) == (profile in ("gpu", "paper"))
    assert spec.options.time_budget == ("1h" if profile == "gpu" else None)


def test_the_hours_search_has_every_axis_of_the_papers_and_tunes_the_rate():
    hour, paper = (load_spec(open_space("qanet_size_tradeoff"), each, {}, 130_000) for each in ("gpu", "paper"))
    assert (hour.space, list(hour.tune), hour.budget) == (paper.space, ["optimizer.lr"], 260_000)
    assert (hour.config({}).optimizer.name, hour.config({}).crop) == ("muon", 63)


def test_the_paper_profile_has_the_papers_sizes_and_references():
    spec = load_spec(open_space("qanet_size_tradeoff"), "paper", {})
    assert list(spec.space) == [
        "model.width",
        "model.heads",
        "model.blocks",
        "model.layer_dropout",
        "batch_size",
        "accumulation",
    ]
    models = {name: spec.config(own).model for name, own in spec.references.items()}
    assert [(each.heads, each.blocks) for each in list(models.values())[1:]] == [(2, 3), (4, 5), (8, 7), (8, 7)]
    assert (models["bidaf_char_fusion"].width, spec.config({}).model.width, spec.budget) == (100, 128, 3_900_000)


def test_iyers_references_take_less_than_half_of_the_paper_profile():
    spec = load_spec(open_space("qanet_size_tradeoff"), "paper", {})

    def flops(own):
        return model_cost(spec.config(own).model, Inputs(10, 300))[metrics.FLOPS]

    workload, steps = plan_of(spec).workload(spec), np.diff([0, *spec.rungs]) / spec.budget
    typical = statistics.fmean(map(flops, spread_points(spec, 8)))
    assert sum(map(flops, spec.references.values())) < typical * (steps @ workload.at_rungs + workload.extra)


def test_accumulation_is_searched_only_where_it_can_matter():
    def searched(profile, node):
        return SearchRequest("qanet_size_tradeoff", profile, None, None, {}).spec_for([node])

    on_cpu, on_gpu = searched("cpu", Node(2, 0, 8)), searched("gpu", Node(8, 1, 64))
    assert "accumulation" in on_gpu.sample(lambda name, each: each.values[0])
    assert not any("accumulation" in point for point in example_points(on_cpu))
    assert any("no trial is spent on it" in line for line in heading_of(on_cpu, record_of(BASE).corpus, []))


def test_the_default_search_can_be_run_as_a_grid():
    spec = load_spec(open_space("qanet_size_tradeoff"), "smoke", {"plan": "grid"})
    assert (spec.options.race, len(spec.grid) > 50) == (0, True)


def test_limits_are_laid_over_each_other_like_any_setting():
    document = BASE | {"limits": {"latency_ms": 20, "flops": 1e9}}
    spec = spec_of(document, overrides={"limits.parameters": 5, "limits.flops": None})
    assert spec.options.limits == {"latency_ms": 20, "parameters": 5}


def test_profile_then_set_replace_what_they_name():
    document = BASE | {
        "model": {"width": 32},
        "space": {"model": {"heads": [1, 2], "blocks": [1, 2]}},
        "references": {"a": "bidaf", "b": {"preset": "qanet_small", "model.width": 8}},
        "profiles": {"cpu": {"model.width": 16, "trials": 4, "space": {"model.heads": [4, 8]}}},
    }
    spec = spec_of(document, "cpu", {"model.blocks": 3, "space.batch_size": [8], "references.a.model.fusion": True})
    assert {name: each.values for name, each in spec.space.items()} == {"model.heads": [4, 8], "batch_size": [8]}
    a, b = (spec.config(own).model for own in spec.references.values())
    assert (a.name, a.width, a.fusion, b.width, b.blocks, spec.options.trials) == ("bidaf", 16, True, 8, 3, 4)
    assert list(spec_of(document, "smoke", {"references.a": None}).references) == ["b"]
    assert spec_of(document, "smoke", {"references": []}).references == {}


def test_conditional_parameters_give_plain_values_where_they_apply():
    space = {
        "optimizer.beta1": {"float": [0.5, 0.9], "when": {"optimizer": "adam"}},
        "model.heads": [2, 4],
        "model.blocks": {"int": [1, 6], "log": True},
        "optimizer": ["adam", "adadelta"],
        "preset": ["bidaf", "qanet_small"],
    }
    spec, rng = spec_of(BASE | {"space": space}), random.Random(0)
    points = [spec.sample(lambda name, each: each.draw(rng)) for _ in range(200)]
    for point in points:
        assert ("model.heads" in point) == (point["preset"] == "qanet_small")
        assert ("optimizer.beta1" in point) == (point["optimizer.name"] == "adam")
    assert {point.get("model.blocks") for point in points} == {None, *range(1, 7)}


def test_a_condition_sees_defaults():
    space = {"preset": ["qanet_small", "qanet_original"], "model.heads": {"choice": [4], "when": {"model.blocks": 7}}}
    assert [len(point) for _, point in spec_of(GRID | {"space": space}).grid] == [1, 2]


def test_a_grid_leaves_out_impossible_points():
    spec = spec_of(GRID | {"seeds": 2, "space": {"model.width": [6, 8], "model.heads": [2, 3, 4]}})
    assert [tuple(point.values()) for _, point in spec.grid] == [(6, 2), (6, 3), (8, 2), (8, 4)]
    assert spec.total_trials == 8


def test_a_reference_keeps_its_own_model_beside_the_users():
    spec = spec_of(BASE | {"model": TRIVIAL, "model.size": 3, "references": ["bidaf"]})
    assert spec.config(spec.references["bidaf"]).model.name == "bidaf"
    assert spec.config({}).model.size == 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"spaces": {"model.heads": [1]}}, "Did you mean 'space'"),
        ({"preset": "qanet_fsat"}, "Did you mean 'qanet_fast'"),
        ({"references": ["bidfa"]}, "Did you mean 'bidaf'"),
        ({"references": {"b": {"preset": "bidaf", "model.heads": 2}}}, "Reference 'b': model.heads does not apply"),
        ({"references": {"b": {"budget": 2}}}, "budget is the same for all trials"),
        ({"references": ["bidaf", "bidaf_char"], "trials": 1}, "includes the 2 references"),
        ({"preset": "bidaf", "model.heads": 2}, "model.heads does not apply to the model bidaf"),
        ({"preset": "bidaf", "space": {"model.heads": [2]}}, "model.heads does not apply to the model bidaf"),
        ({"space": {"model.head": [2]}}, "Did you mean 'model.heads'"),
        ({"space": {"model.heads": [2, 3]}}, "model.heads 3 does not divide model.width 128"),
        ({"model.width": 100}, "model.heads 8 does not divide model.width 100"),
        ({"space": {"model.blocks": {"int": [3, 1]}}}, "space.model.blocks: the range from 3 to 1 is empty"),
        ({"space": {"model.blocks": []}}, "space.model.blocks: a choice needs one value"),
        ({"space": {"model.blocks": {"int": [1, 2], "lgo": True}}}, "Did you mean 'log'"),
        ({"space": {"model.blocks": 3}}, "Give a list"),
        ({"space": {"model.blocks": [{"choice": [1]}]}}, "plain values"),
        ({"space": {"model.blocks": {"float": [1, 3]}}}, "model.blocks"),
        ({"space": {"model.dropout": {"float": [0, 1], "log": True}}}, "log scale needs a range above zero"),
        ({"space": {"model.dropout": {"float": [0, 2]}}}, "model.dropout is 2.0"),
        ({"space": {"model.blocks": {"int": [1, 2], "when": {"model.heads": 5}}}}, "never sampled"),
        ({"space": {"batch_size": {"choice": [1], "when": {"batch_size": 1}}}}, "form a circle"),
        ({"cost": "latency"}, "Did you mean 'latency_ms'"),
        ({"limits": {"paramters": 5}}, "Did you mean 'parameters'"),
        ({"limits": 20}, "limits must map each cost"),
        ({"limits": {"latency_ms": 0}}, "limits.latency_ms is 0"),
        ({"margin": -1}, "margin is -1"),
        ({"plan": "gird"}, "Did you mean 'grid'"),
        ({"space": None}, "nothing to search"),
        ({"optimizer.lr": 0.1}, "both fixed and searched"),
        ({"budget": None}, "needs a budget"),
        ({"model": {"dropout": None}}, "model.dropout has no value"),
        ({"budget": -1}, "budget is -1"),
        ({"budget": 5}, "too small for 3 rungs"),
        ({"gpus_per_trial": 1.5}, "gpus_per_trial is 1.5"),
        ({"gpus_per_trial": "half"}, "gpus_per_trial is 'half'"),
        ({"cpus_per_trial": 0}, "cpus_per_trial is 0"),
        ({"seeds": 2}, "seeds applies only under `plan: grid`"),
        ({"plan": "grid"}, "trials applies only under `plan: asha`"),
        ({"plan": "grid", "trials": None}, "float range"),
        ({"profiles": {"gpus": {}}}, "Did you mean 'gpu'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(UserError, match=message):
        spec_of(BASE | changes)
