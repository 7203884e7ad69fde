"""Which tracking store a command uses, and the secrets in its URI."""

import shutil
from urllib.parse import quote

import pytest

from qa import UserError
from tuner.views.tracking_uri import explain, recalled, to_remember, tracking_uri, without_secrets


@pytest.mark.parametrize(
    "uri",
    [
        "https://hunter2@host",
        "https://host?token=hunter2",
        "http://bob:Hunter2@sesame@host:7001",
        "http://bob:hunter2%20sesame@host",
        "mysql://me:a/#hunter2@host/db",
        "mssql+pyodbc://host/db;PWD=hunter2",
    ],
)
def test_secrets_are_neither_stored_nor_shown(uri):
    assert tracking_uri(uri) == uri
    quoted = ValueError(f"{uri} {quote(uri)} has no host 'sesame@host'" if "sesame" in uri else uri)
    text = f"{without_secrets(uri)} {to_remember(uri, '/runs/a')} {explain(quoted, uri)}".lower()
    assert "host" in text and "hunter2" not in text and "sesame" not in text


@pytest.mark.parametrize(
    "uri",
    [
        "bob:hunter2@host:7001",
        "http:/bob:hunter2@host",
        "htp://bob:hunter2@host",
        "mysql:bob:hunter2@host",
        "postgresql host=db password=hunter2",
        "https://host?user=bob@lab&password=hunter2",
    ],
)
def test_a_mistaken_uri_is_refused_and_not_repeated(uri):
    with pytest.raises(UserError, match="The tracking URI") as refusal:
        tracking_uri(uri)
    assert "hunter2" not in str(refusal.value)


def test_the_variable_adds_its_password_only_to_the_server_that_it_names(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://bob:hunter2@host")
    assert tracking_uri("http://host") == "http://bob:hunter2@host"
    assert tracking_uri("http://other") == "http://other"


def test_a_search_in_a_copied_project_uses_the_copy_of_the_store(tmp_path):
    (tmp_path / "project/runs/a").mkdir(parents=True)
    (tmp_path / "project/mlflow.db").touch()
    remembered = to_remember(f"sqlite:///{tmp_path}/project/mlflow.db", f"{tmp_path}/project/runs/a")
    copy = shutil.copytree(tmp_path / "project", tmp_path / "copy")
    assert tracking_uri(None, recalled(remembered, f"{copy}/runs/a")) == f"sqlite:///{copy}/mlflow.db"
    (copy / "mlflow.db").unlink()
    assert recalled(remembered, f"{copy}/runs/a") is None
