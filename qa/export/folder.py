"""Writing the exported folder: whole and checked, or not at all."""

import importlib.metadata
import shutil
from functools import partial
from pathlib import Path

import torch

from qa import runtime
from qa.config.model_info import TRAINED_ON
from qa.export import check, graph
from qa.families.evaluation import logits_of
from qa.runtime import exported
from qa.stored import trained_on
from qa.stored.model import Model
from qa.system.checksums import file_checksum
from qa.system.files import json_bytes
from qa.system.outputs import Output


def export(model: Model, output: Output, int8: bool, pairs: check.Pairs | None) -> check.Agreement:
    """The answers are compared on `pairs`, or else on generated questions. It leaves the model on the CPU."""
    family, network, rules = model._family, model._network.to(torch.device("cpu")), model._rules
    family.config = family.config.model_copy(update={"precision": "fp32"})
    with output.filled() as folder:
        tokens, batches = check.shapes(family.encoding, rules.max_context)
        graph.write_graph(network, family, family.encoding.arrays(tokens, batches[0]), folder / exported.NETWORK)
        check.check_graph(
            folder / exported.NETWORK, family.encoding, tokens, batches, partial(logits_of, network, family)
        )
        if int8:
            graph.quantise(folder / exported.NETWORK)
        for name, data in family.exported(network).items():
            (folder / name).write_bytes(data)
        if model._trained_on is not None:
            (folder / TRAINED_ON).write_bytes(trained_on.to_bytes(model._trained_on))
        manifest = {
            "format_version": exported.FORMAT_VERSION,
            "rules": rules._asdict(),
            "int8": int8,
            "model": family.config.model.model_dump(),
            "corpus": model._corpus.model_dump(),
            "earlier_data": model._earlier_data,
            "scoring": model._scoring,
            "checksums": {path.name: file_checksum(path) for path in sorted(folder.iterdir())},
        }
        (folder / exported.MANIFEST).write_bytes(json_bytes(manifest))
        _add_code(folder, family.config.tokeniser_packages)
        return check.check_reader(model, exported.Reader(folder), pairs or check.built_in_pairs(), int8)


def _add_code(folder: Path, tokeniser: list[str]) -> None:
    """The tokeniser's version is pinned, since another might split text differently."""
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(Path(__file__).with_name("reader.py"), folder / "reader.py")
    pinned = [f"{name}=={importlib.metadata.version(name)}" for name in tokeniser]
    (folder / "requirements.txt").write_text("\n".join(["numpy", "onnxruntime", *pinned, ""]))
