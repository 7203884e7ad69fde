"""An exported folder, answering under onnxruntime."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from .answering import Answerer, Rules
from .confidence import Calibration
from .decoding import Logits
from .errors import UserError
from .packed import PackedLexicon
from .pieces import PieceEncoding
from .windows import Tokenized, Windows
from .words import WordEncoding

FORMAT_VERSION = 1
MANIFEST, NETWORK, ENCODING = "export.json", "network.onnx", "encoding.json"
WORDS, TOKENIZER = "words.npz", "tokenizer.json"


def is_exported(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def open_session(file: Path, threads: int | None = None) -> Any:
    """With onnxruntime's telemetry off. Its errors are raised, so it need not log them too."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads or 0, 4
    return onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])


class Reader(Answerer):
    """`threads` is how many cores one call may use; by default, all."""

    def __init__(self, folder: str | Path, threads: int | None = None) -> None:
        folder = Path(folder).expanduser()
        rules = _verified(folder)["rules"]
        self._rules = Rules(**rules | {"calibration": rules["calibration"] and Calibration(*rules["calibration"])})
        settings = json.loads((folder / ENCODING).read_bytes())
        if settings["kind"] == "words":
            self._encoding = WordEncoding(settings["language"], PackedLexicon(folder / WORDS))
        else:
            tokenizer = (folder / TOKENIZER).read_text("utf-8")
            self._encoding = PieceEncoding(tokenizer, settings["padding"], settings["max_question"])
        self._session = open_session(folder / NETWORK, threads)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def _run(self, tokens: Tokenized, windows: Windows) -> Logits:
        arrays = self._encoding.arrays(tokens, windows)
        return Logits(*self._session.run(None, {name: arrays[name] for name in self._inputs}))


def _verified(folder: Path) -> dict:
    if not is_exported(folder):
        raise UserError(f"{folder} is not an exported model: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, checksums = int(manifest["format_version"]), manifest["checksums"]
    except (ValueError, TypeError, KeyError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged. Export the model again.") from error
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} has format version {version}, newer than {FORMAT_VERSION}. Use its own reader.py.")
    for name, expected in checksums.items():
        if not (folder / name).is_file() or f"{zlib.crc32((folder / name).read_bytes()):08x}" != expected:
            raise UserError(f"{folder / name} is missing or damaged. Export the model again.")
    return manifest
