"""On the path of every process that the tests start: refuses, and records, any use of the network beyond loopback."""

import gc
import os
import sys

LOOPBACK = {None, "", "localhost", "127.0.0.1", "::1", "::ffff:127.0.0.1"}


def _audit(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK and host != os.uname().nodename:
        with open(os.environ["NETWORK_LOG"], "a") as log:  # noqa: PTH123
            print(event, host, *sys.orig_argv[:4], file=log)
        raise OSError(f"the tests may not reach {host}")


sys.addaudithook(_audit)
gc.set_threshold(50_000)  # these processes mostly import, which this makes a sixth quicker
