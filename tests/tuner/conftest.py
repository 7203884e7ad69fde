import shutil

import pytest

from tests.support.commands import Shell


@pytest.fixture(scope="session")
def blank_store(offline, tmp_path_factory):
    """Creating one takes ten seconds. Two processes do it at once, as two searches would."""
    shell = Shell(tmp_path_factory.mktemp("store"))
    code = "from tuner.views.tracking.store import *; print(experiment_for(open_store('sqlite:///mlflow.db'), 'raced'))"
    processes = [shell.start("-c", code, MLFLOW_DISABLE_TELEMETRY="true") for _ in range(2)]
    assert [shell.finish(process).out for process in processes] == ["1\n", "1\n"]
    assert [path.name for path in shell.folder.iterdir()] == ["mlflow.db"]
    shell.close()
    return shell.folder / "mlflow.db"


@pytest.fixture
def store(blank_store, shell):
    return shutil.copy(blank_store, shell.folder / "mlflow.db")
