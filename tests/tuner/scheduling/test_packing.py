import os

import pytest

from qa import UserError
from tests.support import inline
from tests.support.searches import card_of
from tuner.commands.resume_checks import fit_to_hardware
from tuner.execution import environment
from tuner.scheduling import packing
from tuner.scheduling.packing import Node
from tuner.spec.options import Options

LAPTOP, SERVER = Node(cpus=2, gpus=0, memory_gb=8), Node(cpus=16, gpus=2, memory_gb=64)


@pytest.mark.parametrize(
    ("nodes", "options", "expected"),
    [
        ([LAPTOP], {}, 2),
        ([LAPTOP], {"memory_per_trial_gb": 5}, 1),
        ([LAPTOP], {"cpus_per_trial": 0.1}, 8),
        ([LAPTOP, SERVER], {"gpus_per_trial": 0.25}, 8),
        ([SERVER], {"gpus_per_trial": 0.4}, 4),
        ([SERVER], {"gpus_per_trial": 0.1}, 16),
        ([LAPTOP, SERVER], {"cpus_per_trial": 3}, 5),
        ([SERVER], {"max_concurrent": 3}, 3),
        ([LAPTOP], {"gpus_per_trial": 1, "autoscale": True}, 1),
    ],
)
def test_slots(nodes, options, expected):
    packing.refuse_impossible(nodes, Options(**options))
    assert packing.slots(nodes, Options(**options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gpus_per_trial": "auto"}, "Ray sees no GPU"),
        ({"cpus_per_trial": 3}, "cpus_per_trial is 3, but the largest node has 2"),
        ({"memory_per_trial_gb": 9}, "memory_per_trial_gb is 9"),
    ],
)
def test_what_no_single_node_can_give_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        packing.refuse_impossible([LAPTOP, LAPTOP], Options(**options))


@pytest.mark.parametrize(
    ("peak", "free", "share"),
    [(2000, 80_000, 0.125), (8000, 80_000, 0.25), (2000, 16_000, 0.25), (2000, 8000, 0.5), (9000, 8000, 1)],
)
def test_the_smallest_share_that_fits_the_free_memory(peak, free, share):
    assert packing.smallest_share(peak, card_of(free)) == share
    assert packing.allowance_mb(share, card_of(free)) / share < free


def ladder(gpus):
    steps = [(1, gpus)]
    while remedy := packing.after_out_of_memory(32, 1, *steps[-1]):
        steps.append(remedy)
    return steps[1:]


def test_out_of_memory_doubles_accumulation_then_asks_for_more():
    assert ladder(0.25) == [(2, 0.25), (4, 0.25), (8, 0.25), (8, 0.5), (8, 1), (16, 1), (32, 1)]
    assert ladder(0) == [(2, 0), (4, 0), (8, 0), (16, 0), (32, 0)]


def test_a_resume_scales_a_stored_request_down_but_not_a_new_one():
    stored = Options(gpus_per_trial=0.25, cpus_per_trial=4)
    options, notices = fit_to_hardware(stored, {}, [LAPTOP])
    assert (options.gpus_per_trial, options.cpus_per_trial, len(notices)) == (0, 2, 2)
    assert fit_to_hardware(stored, {"gpus_per_trial": 0.25}, [LAPTOP])[0].gpus_per_trial == 0.25
    assert fit_to_hardware(stored, {}, [SERVER]) == (stored, [])


def test_slurm_and_affinity_limit_a_local_cluster(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    assert (environment.allotted_cpus(), environment.allotted_memory()) == (None, None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8))
    assert environment.allotted_cpus() == 8
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "1024")
    assert (environment.allotted_cpus(), environment.allotted_memory()) == (3, 3 * 2**30)
    monkeypatch.delenv("SLURM_MEM_PER_CPU")
    monkeypatch.setenv("SLURM_MEM_PER_GPU", "8192")
    monkeypatch.setenv("SLURM_GPUS_ON_NODE", "2")
    assert environment.allotted_memory() == 16 * 2**30


EIGHT = Node(cpus=64, gpus=8, memory_gb=512)


@pytest.mark.parametrize(
    ("nodes", "options", "trials", "share"),
    [
        ([EIGHT], {}, 32, 0.25),
        ([EIGHT], {}, 20, 0.5),
        ([EIGHT], {}, 3, 1),
        ([EIGHT], {}, 1000, 0.125),
        ([EIGHT], {"max_concurrent": 16}, 1000, 0.5),
        ([EIGHT], {"cpus_per_trial": 4}, 1000, 0.5),
        ([EIGHT, Node(8, 8, 512), LAPTOP], {}, 1000, 1),
        ([EIGHT], {"gpus_per_trial": 0.1}, 3, 0),
        ([Node(8, 1, 64)], {}, 1, 0),
    ],
)
def test_auto_spreads_before_it_shares(nodes, options, trials, share):
    assert packing.spread_share(nodes, Options(**{"gpus_per_trial": "auto"} | options), trials) == share


@pytest.mark.parametrize(("trials", "least", "shares"), [(32, 0, [0.25] * 32), (12, 0, [1] * 8), (32, 0.5, [0.5] * 16)])
def test_the_first_jobs_take_all_eight_cards(trials, least, shares, corpus, tmp_path):
    folder = inline.create(tmp_path, corpus, inline.SEARCH | {"trials": trials, "random_trials": 99})
    with inline.dispatcher_for(folder, [EIGHT], gpus_per_trial="auto") as dispatcher:
        dispatcher.least_share = least
        assert [job.request.gpus for job in iter(dispatcher.next_job, None)] == shares


@pytest.mark.parametrize(
    ("speeds", "share"),
    [({1: 100}, 1), ({1: 100, 2: 104}, 1), ({1: 100, 2: 190, 4: 195}, 0.5), ({1: 1, 2: 2, 4: 3, 8: 4}, 0.125)],
)
def test_a_card_is_shared_only_as_far_as_it_gets_more_done(speeds, share):
    assert packing.paying_share(speeds) == share
