"""`python -m qa`. Heavy libraries are imported inside the commands, after the cheap checks."""

from qa.cli import answering, shipping, training
from qa.system import console

app = console.new_app("Train, evaluate, ask and export a reader.")
for command in (
    training.prepare,
    training.convert,
    training.train,
    answering.evaluate,
    answering.predict,
    answering.score,
    answering.calibrate,
    shipping.export,
    shipping.bench,
):
    app.command()(command)


def main() -> None:
    console.run(app, "qa")
