"""The trivial model, slowed for as long as a check wants a trial to last. It is copied, as a user's own model."""

import os
import time
from pathlib import Path

from tests.support.models import trivial


def build(inputs, size: int = 8, seconds: float = 0.25):
    def pause(module, arguments):
        control = Path(os.environ.get("TEST_CONTROL", "/nonexistent"))
        if module.training and any((control / name).exists() for name in ("slow", f"slow-{size}")):
            time.sleep(seconds)

    model = trivial(inputs, size)
    model.register_forward_pre_hook(pause)
    return model
