import pytest

from qa import cli
from qa.system import device
from tests.support.commands import call


@pytest.fixture
def qa_command(capsys, monkeypatch):
    monkeypatch.setattr(device, "dedicate_process", lambda *settings: None)
    return lambda *arguments: call(cli.main, arguments, capsys)
