"""Secrets in the tracking store's URI."""

import pytest

from tuner.views.tracking_uri import scrub, storable, without_secrets


@pytest.mark.parametrize("uri", ["https://hunter2@host", "https://host?token=hunter2", "mysql://me:a/#hunter2@host/db"])
def test_secrets_in_a_tracking_uri_are_neither_stored_nor_shown(uri):
    assert storable(uri) is None
    assert "hunter2" not in without_secrets(uri) + scrub(f"request to {uri}/api failed", uri)
