"""The functions behind `import qa`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qa.stored.model import Model


def load_model(folder: str | Path, *, allow_import: Collection[str] = ()) -> "Model":
    """Open the output of `qa train`, a search's `best/`, an export, or a pretrained reader by its name or folder.

    A model with code of the user's own is opened only if `allow_import` names each module.
    """
    from qa.export.opened import ExportedModel
    from qa.runtime.exported import is_exported
    from qa.stored.model import Model

    if is_exported(path := Path(folder).expanduser()):
        return ExportedModel(path)
    return Model(folder, [allow_import] if isinstance(allow_import, str) else allow_import)
