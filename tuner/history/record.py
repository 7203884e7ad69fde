"""`search.json`: what a search is. It is written once."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from qa.config import upgrade
from qa.config.settings import Config, Settings, validate
from qa.data.corpus import CorpusInfo
from qa.system.errors import UserError
from qa.system.files import parse_manifest
from tuner.spec.search_spec import SearchSpec
from tuner.storage.folder import Folder

FORMAT_VERSION = 3
RULE_VERSION = 3  # of proposals, promotion and ranking; a search that began under another is told so
RECORD = "search.json"


class QuestionSet(Config):
    count: int
    floor: float  # the F1 of always abstaining


class Origin(Config):
    """Where the inputs were, so that a resume can tell the user that they have changed since."""

    search_file: str | None = None  # none for a bundled one
    overrides: Settings = {}
    data_folder: str | None = None
    vectors: str | None = None  # as the user gave them
    source_hashes: dict[str, str] = {}
    inputs: dict[str, str] = {}  # the search file's own `data` and `vectors`
    without_file: bool = False  # it came as a mapping, or from stored settings


class SearchRecord(Config):
    format_version: int = FORMAT_VERSION
    rule_version: int = RULE_VERSION
    id: str = Field(pattern=r"^[0-9a-f]+$")  # it goes into queries
    created: float
    spec: SearchSpec
    corpus: Annotated[CorpusInfo, BeforeValidator(upgrade.corpus)]
    questions: dict[str, QuestionSet]
    notices: list[str] = []
    origin: Origin = Origin()
    versions: dict[str, str] = {}
    start_checksum: str | None = None  # of the weights in `start_from`, if there is one

    @property
    def inputs(self) -> dict[str, str]:
        """The `data` and the `vectors` that would prepare its corpus again."""
        inputs = {"data": self.origin.data_folder or self.corpus.data}
        inherited = bool(self.spec.inherited or self.spec.inherited_by) and not self.origin.vectors
        return inputs if inherited else inputs | {"vectors": self.origin.vectors or self.corpus.vectors}

    @property
    def has_sample(self) -> bool:
        """Whether the lower rungs score fewer questions than the last. A small dev set is scored whole at each."""
        return self.questions["sample"].count < self.questions["selection"].count

    @classmethod
    def read(cls, folder: Folder) -> "SearchRecord":
        data = folder.read(RECORD)
        if data is None:
            raise UserError(f"{folder} is not a search: it has no {RECORD}.")
        where = f"{folder}/{RECORD}"
        return validate(cls, parse_manifest(data, where, FORMAT_VERSION), f"{where}: ")
