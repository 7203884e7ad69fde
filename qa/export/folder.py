"""Writing the exported folder: whole and checked, or not at all."""

import importlib.metadata
import shutil
from pathlib import Path

from qa import runtime
from qa.config.model_info import TRAINED_ON
from qa.export import check, graph
from qa.runtime import exported
from qa.stored import trained_on
from qa.stored.model import Model
from qa.system.files import write_manifest
from qa.system.outputs import Output


def export(model: Model, output: Output, int8: bool, pairs: check.Pairs) -> int:
    """Returns how many of the `pairs` get the model's own answer from it. It leaves the model on the CPU."""
    family, network, rules = model._family, model._network, model._rules
    model._on_cpu()
    with output.filled() as folder:
        tokens, batches = check.shapes(family.encoding, rules.max_context)
        graph.write_graph(network, family, family.encoding.arrays(tokens, batches[0]), folder / exported.NETWORK)
        check.check_graph(folder / exported.NETWORK, model, tokens, batches)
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
        }
        write_manifest(folder / exported.MANIFEST, manifest)
        _add_code(folder, family.config.tokeniser_packages)
        return check.check_reader(model, exported.Reader(folder), pairs, int8)


def _add_code(folder: Path, tokeniser: list[str]) -> None:
    """The tokeniser's version is pinned, since another might split text differently."""
    shutil.copytree(Path(runtime.__file__).parent, folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copyfile(Path(__file__).with_name("reader.py"), folder / "reader.py")
    pinned = [f"{name}=={importlib.metadata.version(name)}" for name in tokeniser]
    (folder / "requirements.txt").write_text("\n".join(["numpy", "onnxruntime", *pinned, ""]))
