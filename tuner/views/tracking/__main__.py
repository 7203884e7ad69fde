"""The mirror's process. See `process` for what it is told and what it answers."""

import json
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from tuner.history.journal import Journal
from tuner.storage.folder import open_folder
from tuner.views.tracking_uri import explain

RETRY_SECONDS = 5.0


class _Search:
    def __init__(self, folder: str, label: str) -> None:
        self.journal, self.label = Journal(open_folder(folder)), label
        self.mirror: Any = None

    def sync(self, uri: str, live: bool, write: bool) -> dict[str, str]:
        from tuner.views.tracking.mirror import Mirror
        from tuner.views.tracking.store import open_store

        try:
            self.journal.refresh()
            self.mirror = self.mirror or Mirror(open_store(uri), self.journal.folder, self.journal.state, self.label)
            if write:
                self.mirror.sync(live)
            return {"experiment": self.mirror.experiment}
        except Exception as error:  # whatever the store does, the next try starts from what it holds
            self.mirror = None
            return {"error": explain(error, uri)}


def _listen(orders: queue.Queue[dict[str, Any]]) -> None:
    for line in sys.stdin:
        orders.put(json.loads(line))
    os._exit(0)  # the driver is done or dead; a later one's mirror must not find this one still writing


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the driver decides when this ends
    answers, sys.stdout = sys.stdout, sys.stderr
    orders: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=_listen, args=[orders], daemon=True).start()
    uri = os.environ["MLFLOW_TRACKING_URI"]
    with suppress(Exception):  # early, while the driver prepares; the first sync reports any trouble
        from tuner.views.tracking.store import open_store

        open_store(uri)
    searches: dict[str, _Search] = {}
    order, told = orders.get(), False
    while True:
        while not order["final"] and not orders.empty():
            order = orders.get()
        if order["folder"] not in searches:
            searches[order["folder"]] = _Search(order["folder"], order["label"])
        answer = searches[order["folder"]].sync(uri, live=not order["final"], write=order["write"])
        if order["final"] and "locked" in answer.get("error", "").lower():
            time.sleep(1)
            continue  # a lock passes; the driver knows how long it will wait
        failed = "error" in answer and not order["final"]
        if order["final"] or (failed and not told):
            print(json.dumps(answer | {"final": order["final"]}), file=answers, flush=True)
            told |= failed
        with suppress(queue.Empty):
            order = orders.get(timeout=RETRY_SECONDS if failed else None)


main()
