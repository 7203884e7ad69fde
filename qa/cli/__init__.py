"""`python -m qa`. Heavy libraries are imported inside the commands, after the cheap checks."""

from qa.cli.answering import calibrate, evaluate, predict, score
from qa.cli.shipping import bench, export
from qa.cli.training import convert, prepare, train
from qa.system import console

app = console.new_app("Train, evaluate, ask and export a reader.")
for command in (prepare, convert, train, evaluate, predict, score, calibrate, export, bench):
    app.command()(command)


def main() -> None:
    console.run(app, "qa")
