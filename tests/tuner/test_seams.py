"""A new plan, cost or model family needs its own code and one registration, and nothing else."""

import pytest

from qa import UserError, families
from qa.config.schema import CustomConfig
from qa.families.words import WordFamily
from qa.scoring import metrics
from tests.support import inline
from tests.support.commands import call
from tests.support.searches import spec_of
from tuner import cli, plans
from tuner.evidence.decision import decide
from tuner.history.events import Created
from tuner.plans.base import Plan, Workload
from tuner.scheduling import progress
from tuner.spec.objective import COSTS, Cost


class Doubling(Plan):
    """Each trial is twice the size of the one before."""

    def next_step(self, state, in_time):
        spec, number = state.spec, len(state.trials)
        if number == spec.options.trials:
            return None
        point = {"model.size": 2 ** (number + 1)}
        return Created(trial=number, point=point, config=spec.config(point), target=spec.budget)

    def workload(self, spec):
        return Workload(0, [spec.options.trials] * len(spec.rungs))

    def describe(self, spec):
        return "Sizes double."


SEARCH = {name: value for name, value in inline.SEARCH.items() if name != "random_trials"}
SEARCH |= {"plan": "doubling", "trials": 3, "objective": "tradeoff", "cost": "download"}


def test_a_toy_plan_and_a_toy_cost_reach_every_view(corpus, tmp_path, monkeypatch, capsys):
    with pytest.raises(UserError, match="Unknown cost 'download'"):
        spec_of(SEARCH)
    monkeypatch.setitem(COSTS, "download", Cost(metrics.PARAMETERS, "kB", "kB to download", scale=250))
    with pytest.raises(UserError, match="Unknown plan 'doubling'"):
        spec_of(SEARCH)
    monkeypatch.setitem(plans.PLANS, "doubling", Doubling())

    folder = inline.create(tmp_path, corpus, SEARCH)
    state = inline.finish(folder)
    assert [trial.config.model.size for trial in state.reached[288]] == [2, 4, 8]
    assert progress.estimate(state, {}, slots=1) == (1, 0)
    assert state.trials[0] in decide(state).front  # the smallest download
    size = f"{state.trials[0].latest.metrics[metrics.PARAMETERS] / 250:,.1f}"
    status = call(cli.main, ["status", tmp_path], capsys).out
    assert call(cli.main, ["report", tmp_path], capsys).code == 0
    for shown in (status, folder.read("report.html").decode().partition('id="words"')[0]):
        assert all(text in shown for text in ("Sizes double.", "kB", size))
        assert "MFLOPs" not in shown


def test_a_family_decides_what_a_batch_and_an_output_are(corpus, tmp_path, monkeypatch):
    class Boxed(WordFamily):
        """Neither its batches nor its outputs are of the types that the word readers use."""

        def batch(self, *arguments):
            return [super().batch(*arguments)]

        def build(self):
            network = super().build()
            network.register_forward_pre_hook(lambda module, inputs: tuple(inputs[0]))
            network.register_forward_hook(lambda module, inputs, output: [output])
            return network

        def loss(self, output, batch, *labels):
            return super().loss(*output, *batch, *labels)

        def decode(self, output, batch, *labels):
            return super().decode(*output, *batch, *labels)

    plain, boxed = (inline.create(tmp_path / name, corpus, inline.SEARCH | {"trials": 1}) for name in "ab")
    inline.run(plain)
    monkeypatch.setitem(families.FAMILIES, CustomConfig, Boxed)
    inline.run(boxed)
    assert inline.fingerprint(boxed) == inline.fingerprint(plain)
