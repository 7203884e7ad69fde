"""A search and the cluster that it finds: never a silent CPU run, and `--resume` only on the same search."""

import re
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from qa import UserError
from qa.system.errors import summary_of
from qa.training.graphs import CaptureError
from tests.support import inline
from tests.support.commands import assert_refused, call
from tests.support.searches import card_of, spec_of, write_search
from tuner import cli
from tuner.commands import hardware, new_folder, resume_checks
from tuner.commands.request import SearchRequest, load_spec, open_space
from tuner.commands.start import refuse_another_search
from tuner.evidence.findings import Findings
from tuner.execution.inspection import Member
from tuner.history.journal import Journal
from tuner.history.record import Origin
from tuner.scheduling.packing import Node, refuse_impossible
from tuner.spec.options import Options
from tuner.storage.folder import open_folder
from tuner.views.reproduce import search_command
from tuner.views.tracking_uri import explain
from tuner.worker.node_check import NodeReport


def cluster(local=True, gpus=0, worker_gb=0.0):
    member = Member("key", "host", "ip", Node(8, gpus, 64))
    found = {"nodes": lambda: [member.room], "reports": {member: NodeReport(worker_gb=worker_gb)}}
    return SimpleNamespace(local=local, has_gpus=bool(gpus), **found)


def test_without_a_gpu_in_sight_the_cpu_is_announced_waited_out_or_refused(monkeypatch):
    request, said = SearchRequest("qanet_size_tradeoff", None, None, None, {}), []
    assert hardware.spec_for(request, cluster(), said.append).profile == "cpu"
    assert said == ["Ray sees no GPU, so trials will train on the CPU."]

    scaled_to_zero = cluster(local=False)
    assert hardware.spec_for(request, scaled_to_zero, said.append).profile == "cpu"
    assert "use --profile gpu --set autoscale=true" in said[-1]
    waiting = Options(gpus_per_trial="auto", autoscale=True)
    assert "Trials wait until one joins" in hardware.notices(waiting, waiting, scaled_to_zero)[0]

    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "1")
    with pytest.raises(UserError, match="Slurm gave this job a GPU"):
        hardware.spec_for(request, cluster(), said.append)


@pytest.mark.parametrize(
    ("asked", "reserved"), [({"gpus_per_trial": 1}, 3), ({"gpus_per_trial": 1, "memory_per_trial_gb": 2}, 2), ({}, 1)]
)
def test_a_gpu_trial_reserves_the_host_memory_that_was_measured(asked, reserved):
    assert hardware.adapted(Options(**asked), cluster(gpus=1, worker_gb=2.4)).memory_per_trial_gb == reserved


@pytest.mark.parametrize(
    ("name", "changes", "more", "message"),
    [
        ("other", {}, [], "SPACE was search and is now other"),
        ("search", {"budget": 999}, [], "budget was 288 and is now 999"),
        ("search", {}, ["--profile", "gpu"], "--profile was cpu and is now gpu"),
        ("search", {}, ["--data", "practice"], "--data was"),
        ("search", {}, ["--set", "batch_size=4"], "batch_size was 16 and is now 4"),
    ],
)
def test_resume_refuses_a_folder_that_holds_another_search(name, changes, more, message, corpus, tmp_path, capsys):
    folder = inline.create(tmp_path / "run", corpus)
    file = write_search(tmp_path / f"{name}.yaml", inline.SEARCH | changes)
    assert_refused(call(cli.main, ["search", file, "--output", folder, "--resume", *more], capsys), message)


@pytest.mark.parametrize("overrides", [{}, {"time_budget": "8h"}])
def test_a_stored_gpu_search_of_30_epochs_goes_on_as_it_began_and_is_repeated_as_paper(overrides, corpus, tmp_path):
    then = load_spec(open_space("qanet_size_tradeoff"), "paper", overrides).replaced(profile="gpu")
    new_folder.create(folder := open_folder(tmp_path), then, corpus, [], Origin(overrides=overrides))
    state = Journal(folder).state
    for profile in (None, "gpu", "paper"):
        request = SearchRequest("qanet_size_tradeoff", profile, None, None, overrides, resume=True)
        refuse_another_search(state.record, request, "here")
    assert resume_checks.requested(state, overrides) == (then.options, None)
    assert "--profile paper" in search_command(Findings(folder, state, False))


def test_the_hours_search_is_repeated_with_its_trials_and_without_its_hour(corpus, tmp_path):
    spec = load_spec(open_space("qanet_size_tradeoff"), "gpu", {"trials": 33})
    new_folder.create(folder := open_folder(tmp_path), spec, corpus, [], Origin(overrides={"trials": 33}))
    command = search_command(Findings(folder, Journal(folder).state, False))
    assert "--profile gpu" in command
    assert command.endswith("--set trials=33 --set time_budget=null")
    assert load_spec(open_space("qanet_size_tradeoff"), "gpu", {"time_budget": None}).options.seconds is None


def test_trials_are_timed_together_only_until_sharing_stops_paying():
    speeds, sizes = iter([(1, 100), (2, 190), (4, 195), (8, 0)]), []
    workers = nullcontext(SimpleNamespace(speeds=lambda config, corpus, assets: speeds))
    one_card, spec = cluster(local=False, gpus=1), spec_of(inline.SEARCH, "gpu")
    one_card.crew = lambda size, *rest: sizes.append(size) or workers
    one_card.cards, one_card.shared_speeds = {"card": card_of()}, None
    assert [hardware.paying_share(spec, None, 32, one_card, print) for _ in range(2)] == [0.5, 0.5]
    assert (sizes, list(speeds)) == ([8], [(8, 0)])


def test_a_timing_whose_capture_fails_is_repeated_by_new_workers_without_graphs():
    def speeds(config, corpus, assets):
        if config.graphs:
            raise UserError(summary_of(CaptureError("A CUDA graph could not be recorded.")))
        return [(1, 100), (2, 190)]

    one_card, crews = cluster(local=False, gpus=1), []
    one_card.crew = lambda *arguments: crews.append(arguments) or nullcontext(SimpleNamespace(speeds=speeds))
    one_card.cards, one_card.shared_speeds = {"card": card_of()}, None
    assert (hardware.paying_share(spec_of(inline.SEARCH, "gpu"), None, 2, one_card, print), len(crews)) == (0.5, 2)


def test_graphs_cannot_be_required_of_a_cpu():
    with pytest.raises(UserError, match="only a GPU has CUDA graphs"):
        refuse_impossible([Node(8, 1, 64)], Options(graphs=True))


def test_a_gpu_search_is_planned_without_a_card_ray_or_vectors(corpus, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tuner.commands.dry_run.connected", None)
    plan = ["search", "bidaf_variants", "--dry-run", "--data", corpus.folder, "--set", "assume_examples_per_s=1000"]
    out = call(cli.main, [*plan, "--profile", "paper", "--set", "tune=none"], capsys).out
    assert re.search(r"Work: +about 12 runs, 46,800,000 examples and \d.\de\+16 FLOPs", out)
    assert re.search(r"Time: .* or 13.\d\d card-hours\nDisk: +up to \d", out)
    assert all(text in out for text in ("assumed, not measured", "does not fetch glove.840B.300d"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("value", "flags", "message"),
    [("5000", [], "only for --dry-run"), *((each, ["--dry-run"], "such as 5000") for each in ("0", "fast", ".nan"))],
)
def test_an_assumed_speed_is_a_number_for_a_dry_run(value, flags, message, capsys):
    command = ["search", "qanet_size_tradeoff", "--set", f"assume_examples_per_s={value}", *flags]
    assert_refused(call(cli.main, command, capsys), message)


def test_resume_needs_a_folder(capsys):
    assert_refused(call(cli.main, ["search", "qanet_size_tradeoff", "--resume"], capsys), "--resume needs --output")


@pytest.mark.parametrize(
    ("error", "remedy"), [("No module named 'psycopg2'", ".[postgres]"), ("No module named 'boto3'", ".[s3]")]
)
def test_a_tracking_store_that_lacks_a_package_names_the_extra(error, remedy):
    assert remedy in explain(ModuleNotFoundError(error), "postgresql://host/runs")
