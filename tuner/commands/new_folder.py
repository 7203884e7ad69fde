"""A new search: from what the user asked for to its folder and its record."""

import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from shlex import quote
from typing import Any

from qa.config import custom
from qa.config.model_info import WEIGHTS
from qa.config.schema import CorpusConfig
from qa.config.settings import nest, validate
from qa.data.corpus import Corpus
from qa.data.prepare import Defaults, prepare
from qa.data.report import limit_warnings
from qa.pretrained.start import vectors_for
from qa.stored import trained_on
from qa.system.errors import UserError
from qa.system.files import file_checksum, json_bytes
from tuner.commands.request import SearchRequest, Source
from tuner.commands.starting_points import new_starts, try_on_corpus
from tuner.history import starts
from tuner.history.corpus import store_corpus, summarise_questions
from tuner.history.record import RECORD, Origin, SearchRecord
from tuner.spec.checks import representatives
from tuner.spec.search_file import BUNDLED, GPU_PROFILES, SearchFile
from tuner.spec.search_spec import SearchSpec
from tuner.storage.folder import Folder, LocalFolder, reach_folder
from tuner.storage.lease import LEASE
from tuner.worker import node_check

DEFAULTS = {
    "smoke": Defaults("practice", "none"),
    "practice": Defaults("practice", "none"),
    "cpu": Defaults(),
    **dict.fromkeys(GPU_PROFILES, Defaults(vectors="glove.840B.300d", stand_ins=False)),
}
UNFINISHED = ".creating"  # marks a folder whose search never began, and which may be used again
_LIBRARIES = ("qa-tuner", "torch", "ray", "optuna", "mlflow", "spacy", "numpy", "pyarrow", "transformers")


def unoccupied_folder(output: str | Path | None, name: str) -> Folder:
    folder = reach_folder(output or f"runs/{name}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}")
    names = folder.list()
    if RECORD in names:
        raise UserError(f"{folder} already holds a search. Go on with: python -m tuner resume {quote(str(folder))}")
    if UNFINISHED not in names and any(not name.startswith(".") and name != LEASE for name in names):
        raise UserError(f"{folder} is not empty. Choose another --output.")
    return folder


@contextmanager
def removed_if_unused(folder: Folder | None) -> Iterator[None]:
    """Checking that nodes see a folder creates it; a check alone should not leave it behind."""
    paths = [folder.path, *folder.path.parents] if isinstance(folder, LocalFolder) else []
    new = [path for path in paths if not path.exists()]
    try:
        yield
    finally:
        with suppress(OSError):
            for path in new:
                path.rmdir()


def with_corpus(
    request: SearchRequest, spec: SearchSpec, say: Callable[[str], None], defaults: Defaults | None = None
) -> tuple[SearchSpec, Corpus, list[str]]:
    """The search as it runs on its corpus, that corpus, and notices of stand-ins and of what will spoil a result."""
    settings = validate(CorpusConfig, nest(spec.inherited | spec.shared).get("corpus", {}), "corpus.")
    data, vectors = request.inputs(spec.profile)
    new_starts(spec)  # before the corpus, which may take minutes
    configs = [*map(spec.config, representatives(spec))]
    corpus, notices = prepare(data, vectors_for(configs, vectors), settings, defaults or DEFAULTS[spec.profile], say)
    corpus, left_out = trained_on.unseen(corpus, configs)
    notices += left_out
    spec = request.spec_on(spec, corpus.info)
    try_on_corpus(spec, corpus)
    of_presets: set[str] = set()
    configs = [spec.config(own, of_presets.add) for own in representatives(spec)]
    notices += sorted(of_presets)
    limits = {(each.max_answer, each.max_context): each for each in configs}
    notices += sorted({line for each in limits.values() for line in limit_warnings(corpus, each)})
    slowest = max((each.optimizer for each in configs), key=lambda each: each.warmup)
    return spec, corpus, notices + slowest.warmup_warning(spec.budget)


def own_models(*specs: SearchSpec) -> list[str]:
    """The factories of the user's own that these searches name."""
    configs = (spec.config(own) for spec in specs for own in representatives(spec))
    return sorted({name for config in configs for name in config.model.factories.values()})


def origin_of(
    spec: SearchSpec, file: SearchFile, overrides: Mapping[str, Any], data: Source, vectors: Source
) -> Origin:
    named = data is not None and data not in ("squad2", "practice")
    return Origin(
        search_file=None if not file.path or file.path.parent == BUNDLED else str(file.path.resolve()),
        without_file=file.path is None,
        inputs=file.inputs(spec.profile),
        overrides=dict(overrides),
        data_folder=str(Path(str(data)).expanduser().resolve()) if named else None,
        vectors=None if vectors is None else str(vectors),
        source_hashes={name: custom.source_hash(name) for name in own_models(spec)},
    )


def create(folder: Folder, spec: SearchSpec, corpus: Corpus, notices: list[str], origin: Origin) -> None:
    if folder.read(RECORD) is not None:
        raise UserError(f"Another search has just begun in {folder}.")
    shared = spec.start_of({})
    start = Path(shared).expanduser() if shared else None
    record = SearchRecord(
        id=uuid.uuid4().hex,
        created=time.time(),
        spec=spec,
        corpus=corpus.info,
        questions=summarise_questions(corpus, spec.options),
        notices=notices,
        origin=origin,
        versions=_versions(),
        start_checksum=file_checksum(start / WEIGHTS) if start else None,
    )
    folder.write(UNFINISHED, b"")
    store_corpus(folder, corpus)
    if start:
        folder.put(starts.SHARED, start / WEIGHTS)
    starts.store_starts(folder, new_starts(spec), shared)
    folder.write(RECORD, json_bytes(record.model_dump(mode="json")))
    folder.delete(UNFINISHED)


def _versions() -> dict[str, str]:
    versions = node_check.versions(_LIBRARIES)
    if (BUNDLED.parent / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            found = subprocess.run(command, cwd=BUNDLED.parent, capture_output=True, text=True, check=True)
            versions["git"] = found.stdout.strip()
    return versions
