"""A stand-in for `nvidia-cuda-mps-control`, as NVIDIA documents it: `-f` is the daemon, and a command comes as input.

FAKE_MPS=broken makes the daemon fail at once, and FAKE_MPS=stubborn makes it ignore `quit`.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

SERVER = [sys.executable, "-IS", "-c", "import time; time.sleep(600)"]


def install(folder):
    """Gives the variables under which it is the program that is found, and has its default pipes in `folder`."""
    program = folder / "nvidia-cuda-mps-control"
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__])} "$@"\n')
    program.chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "FAKE_MPS_DEFAULT": str(folder)}


if __name__ == "__main__":
    pipes, mood = (
        Path(os.environ.get("CUDA_MPS_PIPE_DIRECTORY") or os.environ["FAKE_MPS_DEFAULT"]),
        os.getenv("FAKE_MPS"),
    )
    control = pipes / "control"
    if sys.argv[1:] != ["-f"]:
        if not control.exists():
            sys.exit("Cannot find MPS control daemon process")
        if input() == "quit":
            (pipes / "quit").touch()
    elif mood != "broken":
        server = subprocess.Popen(SERVER)
        control.write_text(f"{os.environ['CUDA_VISIBLE_DEVICES']} {os.getpid()} {server.pid}")
        while mood == "stubborn" or not (pipes / "quit").exists():
            time.sleep(0.02)
        server.kill()
        server.wait()
        Path(os.environ["FAKE_MPS_DEFAULT"], f"quit-{os.environ['CUDA_VISIBLE_DEVICES']}").touch()
