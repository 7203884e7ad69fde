"""What differs in the searches that earlier releases stored."""

from qa.settings import Settings
from tuner.history.record import SearchRecord
from tuner.spec.search_file import with_own_optimizers
from tuner.spec.search_spec import OPTIMIZER_KEYS, SearchSpec


def as_stored(read: SearchSpec, record: SearchRecord) -> SearchSpec:
    """What a search file was stored as, to tell whether it has been edited since.

    Before version 3, null was never a value, and optimiser settings reached a reference whatever its preset.
    """
    if record.format_version >= 3:
        return with_own_optimizers(read.replaced(presets=read.presets | record.spec.presets), {})
    references = {}
    for name, own in read.references.items():
        then = record.spec.references.get(name, {})
        references[name] = _without_nulls({key: then[key] for key in OPTIMIZER_KEYS if key in then} | own)
    return read.replaced(shared=_without_nulls(read.shared), references=references)


def _without_nulls(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if value is not None}
