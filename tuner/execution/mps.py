"""A search's own daemons of NVIDIA's Multi-Process Service, under which processes use a card at once and not in turns.

Each card has its own, because after a fault a daemon admits no process until all that the fault reached have ended.
Only the processes that are given a daemon's variables use it, and no setting of the card changes. Imports no Ray.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from qa.system.errors import UserError
from tuner.execution import mps_keeper
from tuner.execution.signals import shielded_children
from tuner.scheduling.packing import Card


def may_start() -> bool:
    """If MPS is installed, and neither the user nor the machine's owner has set it up."""
    if mps_keeper.PIPES in os.environ or not shutil.which(mps_keeper.PROGRAM):
        return False
    return not mps_keeper.daemon_answers()


class Daemons:
    def __init__(self, root: Path) -> None:
        self._root = root  # a short path, since sockets go under it
        self.keepers: list[subprocess.Popen] = []
        self.variables: dict[str, dict[str, str]] = {}  # by place: what a process must set before it first uses CUDA

    def start(self, cards: Mapping[str, Card]) -> None:
        variables = {place: self._start_for(card) for place, card in cards.items()}
        if not all(keeper.stdout and keeper.stdout.readline() for keeper in self.keepers):
            raise UserError(f"`{mps_keeper.PROGRAM} -f` did not start a daemon.")
        self.variables = variables

    def _start_for(self, card: Card) -> dict[str, str]:
        folder = tempfile.mkdtemp(prefix="qa-mps-", dir=self._root)
        # A daemon numbers its cards afresh, so only a UUID means the same card to it and to its clients.
        variables = {mps_keeper.PIPES: folder, "CUDA_MPS_LOG_DIRECTORY": folder, "CUDA_VISIBLE_DEVICES": card.uuid}
        with shielded_children():
            keeper = subprocess.Popen(
                [sys.executable, "-P", mps_keeper.__file__],
                env=os.environ | variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self.keepers.append(keeper)
        return variables

    def stop(self) -> None:
        keepers, self.keepers, self.variables = self.keepers, [], {}
        for pipe in (pipe for keeper in keepers for pipe in (keeper.stdin, keeper.stdout) if pipe):
            pipe.close()
        for keeper in keepers:
            keeper.wait()
