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
    order, mirror, told = orders.get(), None, False
    while True:
        while not order["final"] and not orders.empty():
            order = orders.get()
        try:
            from tuner.views.tracking.mirror import Mirror
            from tuner.views.tracking.store import open_store

            mirror = mirror or Mirror(open_store(uri), Journal(open_folder(order["folder"])))
            mirror.sync(live=not order["final"])
            error = None
        except Exception as failure:  # whatever the store does, the next try starts from what it holds
            mirror, error = None, explain(failure, uri)
        if order["final"] and error and "locked" in error.lower():
            time.sleep(1)
            continue  # a lock passes; the driver knows how long it will wait
        failed = error is not None and not order["final"]
        if order["final"] or (failed and not told):
            print(json.dumps({"error": error, "final": order["final"]}), file=answers, flush=True)
            told |= failed
        with suppress(queue.Empty):
            order = orders.get(timeout=RETRY_SECONDS if failed else None)


main()
