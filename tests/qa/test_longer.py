"""`qa train` with a larger budget than its folder has had."""

import pytest

from qa.config.resolve import resolve
from qa.system.errors import UserError
from qa.training.run import train
from tests.support.searches import TRIVIAL


def run(corpus, folder, schedule, budget, warmup=0, crop=None):
    settings = {"model": TRIVIAL, "batch_size": 16, "optimizer": {"schedule": schedule, "warmup": warmup}}
    said = []
    train(resolve(settings | {"budget": budget, "crop": crop}), corpus, folder, said.append)
    return "\n".join(said), (folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("schedule", "notice"),
    [("late_decay", "so 32 examples are trained again"), ("cosine", "so all 160 examples are trained again")],
)
def test_it_says_what_it_repeats_and_ends_as_if_it_had_had_that_budget(corpus, tmp_path, schedule, notice):
    run(corpus, tmp_path / "extended", schedule, 160)
    said, weights = run(corpus, tmp_path / "extended", schedule, 320)
    assert said.index(notice) < said.index("examples/s")
    assert ("Resuming at 128 examples" in said) == (schedule == "late_decay")
    assert weights == run(corpus, tmp_path / "direct", schedule, 320)[1]
    with pytest.raises(UserError, match="budget was 320 and is now 160"):
        run(corpus, tmp_path / "extended", schedule, 160)


@pytest.mark.parametrize("schedule", ["constant", "late_decay"])
def test_a_longer_run_goes_on_from_where_the_crops_ended(corpus, tmp_path, schedule):
    run(corpus, tmp_path / "extended", schedule, 160, crop=8)
    said, weights = run(corpus, tmp_path / "extended", schedule, 320, crop=8)
    assert "Resuming at 128 examples" in said
    assert weights == run(corpus, tmp_path / "direct", schedule, 320, crop=8)[1]


def test_a_warm_up_longer_than_the_budget_is_pointed_out(corpus, tmp_path):
    assert "longer than the budget of 16" in run(corpus, tmp_path, "constant", 16, warmup=17)[0]
