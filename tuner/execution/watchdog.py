"""Ends a driver that is stuck joining a cluster, and says why.

Ray keeps a node's first driver waiting until that node's workers have started. It holds the GIL meanwhile, so
only another process can act. A script, given the seconds to wait and Ray's log. It stands down when its input ends.
"""

import os
import select
import signal
import socket
import sys
from pathlib import Path

if __name__ == "__main__":
    seconds, log = float(sys.argv[1]), Path(sys.argv[2])
    if not select.select([sys.stdin], [], [], seconds)[0]:
        complaints = log.read_text(errors="replace").strip().splitlines() if log.is_file() else []
        cause = f"Its workers' last words: {complaints[-1]!r}." if complaints else "See `ray status`."
        print(f"error: Ray on {socket.gethostname()} did not admit this search in {seconds:g} s. {cause}", flush=True)
        os.kill(os.getppid(), signal.SIGKILL)
