"""Tables in a terminal."""

from tuner.views.table import table


def test_headings_fold_to_fit_a_narrow_terminal(monkeypatch):
    rows, columns = [{"layer_dropout": "0.1", "name": "a"}], ["name", "unused", "layer_dropout"]
    monkeypatch.setenv("COLUMNS", "19")
    assert table(rows, columns) == ["name  layer_dropout", "a               0.1"]
    monkeypatch.setenv("COLUMNS", "18")
    assert table(rows, columns) == ["        layer", "name  dropout", "a         0.1"]
