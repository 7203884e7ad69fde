"""The surroundings that Ray is given."""

import shutil

from tuner.execution.environment import scratch_folder


def test_scratch_of_a_killed_driver_is_swept_and_a_live_ones_is_not():
    with scratch_folder() as live:
        left = shutil.copytree(live, live.with_name(f"{live.name}x"))
        with scratch_folder():
            assert live.is_dir()
            assert not left.exists()
    assert not live.exists()
