import shutil

import pytest
from filelock import FileLock

from tests.support.commands import Shell


def create_store(folder):
    """Two processes do it at once, as two searches would."""
    shell = Shell(folder)
    code = "from tuner.views.tracking.store import *; print(experiment_for(open_store('sqlite:///mlflow.db'), 'raced'))"
    processes = [shell.start("-c", code, MLFLOW_DISABLE_TELEMETRY="true") for _ in range(2)]
    assert [shell.finish(process).out for process in processes] == ["1\n", "1\n"]
    assert [path.name for path in shell.folder.iterdir()] == ["mlflow.db"]
    shell.close()
    return shell.folder / "mlflow.db"


@pytest.fixture(scope="session")
def blank_store(offline, tmp_path_factory, worker_id):
    """Creating one takes ten seconds, so the workers of one run share it."""
    own = tmp_path_factory.getbasetemp()
    store = (own if worker_id == "master" else own.parent) / "blank.db"
    with FileLock(store.with_suffix(".lock")):
        if not store.exists():
            create_store(tmp_path_factory.mktemp("store")).rename(store)
    return store


@pytest.fixture
def store(blank_store, shell):
    return shutil.copy(blank_store, shell.folder / "mlflow.db")
