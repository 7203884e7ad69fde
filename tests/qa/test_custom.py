import pytest
import torch

from qa import UserError
from qa.config import custom
from qa.config.resolve import resolve
from qa.models.factory import build_model
from qa.training.trainer import Trainer
from tests.support.data import CPU, batch_of

EXAMPLE = "examples.gru_reader:build"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "no_such_module:build"}, "no_such_module:build cannot be imported: ModuleNotFoundError"),
        ({"model": "examples.gru_reader:biuld"}, "cannot be imported: AttributeError"),
        ({"model": EXAMPLE, "model.hiden": 3}, "Did you mean 'model.hidden'"),
        ({"model": EXAMPLE, "model.heads": 3}, "model.heads does not apply"),
        ({"model": EXAMPLE, "model.hidden": "wide"}, "model.hidden is 'wide'"),
        ({"model": "tests.support.models:transposed"}, r"`start` of shape \[11, 3\]"),
        ({"model": "tests.support.models:plain_tuple"}, "returned tuple, not qa.SpanLogits"),
        ({"model": "tests.support.models:not_a_module"}, "returned int, not a torch.nn.Module"),
    ],
)
def test_a_wrong_factory_is_named(settings, message, corpus):
    with pytest.raises(UserError, match=message):
        build_model(resolve(settings).model, corpus.vocabulary.inputs)


def test_the_example_learns_and_ignores_padding(corpus):
    settings = {"model": EXAMPLE, "model.hidden": 16, "optimizer.lr": 0.01, "optimizer.warmup": 0}
    trainer = Trainer(resolve(settings), corpus, CPU)
    assert trainer.config.model.arguments == {"hidden": 16, "lookahead": 3}
    trainer.train_until(32)
    first = trainer.loss
    trainer.train_until(3000)
    assert trainer.loss < first - 1
    shortest = int(trainer.order.windows.length.argmin())
    alone, padded = (
        trainer.model(batch_of(corpus.train, corpus.vocabulary, rows)[0]).end for rows in ([shortest], [shortest, 0])
    )
    torch.testing.assert_close(padded[0, : alone.shape[1]], alone[0], atol=1e-4, rtol=0)


def test_an_answerable_logit_is_trained(corpus):
    trainer = Trainer(resolve({"model": "tests.support.models:judging"}), corpus, CPU)
    batch = trainer.order[0][:1]
    uniform = 2 * torch.tensor(batch.length[0] + 1.0).log()
    assert trainer.backward(batch).item() == pytest.approx((uniform + torch.tensor(2.0).log()).item())


def test_the_hash_covers_the_modules_that_the_factory_uses(tmp_path, monkeypatch):
    package = tmp_path / "hashed_package"
    package.mkdir()
    files = {
        "model.py": "def build(inputs):\n    from .layers import WIDTH",
        "layers.py": "WIDTH = 1",
        "notes.py": "",
    }
    for name, text in files.items():
        (package / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    before = custom.source_hash("hashed_package.model:build")
    (package / "notes.py").write_text("# edited")
    assert custom.source_hash("hashed_package.model:build") == before
    (package / "layers.py").write_text("WIDTH = 2")
    assert custom.source_hash("hashed_package.model:build") != before
    assert custom.source_path("hashed_package.model:build") == package
