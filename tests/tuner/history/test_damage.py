"""A damaged search gives the undamaged result or names the file, and nothing sound is deleted."""

import csv
import io
import json
import random
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qa
import tuner
from qa import UserError
from qa.config.schema import CorpusConfig
from qa.data.prepare import prepare
from qa.training.run import train
from tests.support import inline
from tests.support.commands import assert_refused, call, status
from tests.support.damage import DAMAGES, contents
from tests.support.data import ROOT
from tests.support.faulty import FAULTS, FAULTY
from tests.support.searches import TRIVIAL
from tuner import cli
from tuner.commands import driver
from tuner.evidence.comparison import compare
from tuner.history.checkpoints import SET_ASIDE
from tuner.history.corpus import open_corpus
from tuner.history.events import AttemptStarted
from tuner.history.journal import SNAPSHOT, Journal
from tuner.history.predictions import load_predictions
from tuner.history.starts import SHARED
from tuner.storage.folder import open_folder
from tuner.views.report import export
from tuner.views.table import Table

SEARCH = inline.SEARCH | {"budget": 48, "trials": 3, "rungs": 2, "time_alone": "none"}
ONE = {"model": TRIVIAL, "batch_size": 16, "budget": 96, "plan": "grid", "references": {"only": {}}}


class ChecksPassedError(Exception):
    pass


def check_as_resume_does(command, path):
    """Runs the command as far as the start of Ray."""

    def stop(address):
        raise ChecksPassedError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "surroundings", stop)
        try:
            command(path, tracking_uri=f"sqlite:///{path.parent}/mlflow.db")
        except ChecksPassedError:
            return


@pytest.fixture(scope="module")
def stored(corpus, tmp_path_factory):
    folder = inline.create(tmp_path_factory.mktemp("stored"), corpus, SEARCH)
    inline.store_models(folder, inline.finish(folder))
    inline.confirm(folder, seeds=2)
    Journal(folder).write_snapshot()
    return folder.path


@pytest.fixture
def search(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "search")


def events(search):
    return sorted((search / "journal").iterdir())


def evidence(path):
    """All that a report is made from."""
    folder = open_folder(path)
    state = Journal(folder).state
    corpus = open_corpus(folder, state.record.corpus.fingerprint)
    finished = [trial for trial in state.all_trials if state.spec.budget in trial.results]
    answers = [load_predictions(folder, trial.id, "dev", corpus.dev).margins.tolist() for trial in finished]
    return answers, [each.mean("F1") for each in compare(folder, state, corpus).ranked], corpus.train.contexts


def extended(path):
    """A checkpoint that cannot be used is named, and its trial is trained again to the same result."""
    check_as_resume_does(tuner.resume_search, path)
    folder = open_folder(path)
    dispatcher = inline.run(folder, trials=6)
    if warning := inline.store_models(folder, dispatcher.state):
        raise UserError(warning)
    return inline.fingerprint(folder)[0], (path / "best/weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def commands(stored, dataset, tmp_path_factory):
    """Each with its undamaged result; and the contents of the files that the undamaged search keeps after them."""

    def evaluated(path):
        return qa.load_model(path / "best", allow_import=[TRIVIAL]).evaluate(dataset / "dev.json")

    copy = shutil.copytree(stored, tmp_path_factory.mktemp("undamaged") / "search")
    results = [(command, command(copy)) for command in (status, evidence, evaluated, extended)]
    return results, contents(copy).keys()


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_any_damage_to_one_file(stored, commands, tmp_path_factory, seed):
    draw = random.Random(seed)
    damage = draw.choice(list(DAMAGES))
    search = shutil.copytree(stored, tmp_path_factory.mktemp("damaged") / "search")
    place = search / draw.choice(["", "journal", "checkpoints", "predictions", "corpus", "best"])
    file, other = draw.sample(sorted(path for path in place.iterdir() if path.is_file()), 2)
    DAMAGES[damage](file, other, 0.99 * draw.random())
    (results, kept), before = commands, contents(search)
    for command, undamaged in results:
        try:
            if command is status and not (search / "search.json").exists():
                tuner.load_results(search)  # the helper would take it for a search that has not begun
            assert command(search) == undamaged, (file, command)
        except UserError as error:
            assert file.name in str(error)
    after = contents(search)
    for name in before.keys() - after.keys():
        assert before[name] in after.values() or (name not in kept and (stored / name).exists()), name


@pytest.mark.parametrize("lost", [slice(None), slice(-9, None), slice(4, 5)])
def test_lost_events_come_back_from_the_snapshot(lost, search, stored):
    for path in events(search)[lost]:
        path.unlink()
    assert status(search) == status(stored)
    inline.run(open_folder(search))
    assert contents(search).items() >= contents(stored).items()


def test_without_a_snapshot_a_lost_journal_is_refused(search):
    shutil.rmtree(search / "journal")
    (search / SNAPSHOT).unlink()
    before = contents(search)
    with pytest.raises(UserError, match="journal is missing or empty"):
        tuner.resume_search(search)
    assert contents(search) == before


def test_checkpoints_that_a_shortened_journal_does_not_know_are_moved_aside(search, stored):
    (search / SNAPSHOT).unlink()
    for path in events(search)[2:]:
        path.unlink()
    with inline.dispatcher_for(open_folder(search)) as dispatcher:
        [place] = (search / SET_ASIDE).iterdir()
        assert str(place) in dispatcher.retention.warnings[0]
    assert contents(place) == contents(stored / "checkpoints")


def test_the_lost_end_of_an_earlier_start_is_noticed(search):
    (search / SNAPSHOT).unlink()
    last = [path for path in events(search) if path.name.startswith("0001")][-1]
    last.unlink()
    with pytest.raises(UserError, match=f"lacks an event before 0002-0000000.json: {last.name}"):
        status(search)


@pytest.mark.parametrize("version", ["new", "v1"])
@pytest.mark.parametrize("target", ["next", "later", "earlier"])
def test_a_copied_event_is_refused_by_name(version, target, search):
    if version == "v1":
        search = shutil.copytree(ROOT / "tests/fixtures/v1/search", search.with_name("v1"))
    files = events(search)
    source = [path for path in files if b'"kind":"created"' in path.read_bytes()][1]
    following = files[-1].with_stem(f"{files[-1].stem[:5]}{int(files[-1].stem[5:]) + 1:07}")
    copy = shutil.copy(source, {"next": following, "later": files[-2], "earlier": files[2]}[target])
    with pytest.raises(UserError, match=copy.name):
        status(search)


def test_a_bad_snapshot_is_never_blamed_on_the_journal(search, stored):
    snapshot, last = json.loads((search / SNAPSHOT).read_text()), events(search)[-1]
    (search / SNAPSHOT).write_text(json.dumps(snapshot | {last.name: "{", events(search)[1].name: 5}))
    assert status(search) == status(stored)
    last.unlink()
    with pytest.raises(UserError, match=f"{SNAPSHOT} is damaged"):
        status(search)


@pytest.mark.parametrize("name", ["best/weights.safetensors", "best/vectors.npy", "corpus/dev.passages.arrow"])
def test_zeroed_bytes_are_refused_as_damaged(name, search, capsys):
    DAMAGES["zero"](search / name, None, 0.6)
    if name.startswith("corpus"):
        assert_refused(call(cli.main, ["report", search], capsys), f"{name} is damaged")
    else:
        with pytest.raises(UserError, match=f"{name} is damaged"):
            qa.load_model(search / "best", allow_import=[TRIVIAL])


def test_a_zeroed_table_that_has_no_checksum_is_refused_too(tmp_path, capsys):
    search = shutil.copytree(ROOT / "tests/fixtures/v1/search", tmp_path / "search")
    DAMAGES["zero"](search / "corpus/dev.questions.arrow", None, 0.17)
    assert_refused(call(cli.main, ["report", search], capsys), "dev.questions.arrow is missing or damaged")


def test_a_damaged_corpus_in_the_cache_is_prepared_again(dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("QA_CACHE", str(tmp_path))
    folder = prepare(dataset, "none", CorpusConfig())[0].folder
    whole = contents(folder)
    DAMAGES["zero"](folder / "train.passages.arrow", None, 0.5)
    assert contents(prepare(dataset, "none", CorpusConfig())[0].folder) == whole


def test_a_confirmation_does_without_the_searchs_predictions_but_not_without_its_own(corpus, tmp_path, capsys):
    folder = inline.create(tmp_path / "search", corpus, SEARCH)
    inline.finish(folder)
    shutil.rmtree(folder.path / "predictions")
    check_as_resume_does(tuner.confirm_search, folder.path)
    inline.confirm(folder, seeds=2)
    result = call(cli.main, ["report", folder], capsys)
    assert result.code == 0
    assert "parquet is missing" in result.err
    assert folder.read("tables/differences.csv")
    shutil.rmtree(folder.path / "predictions")
    with pytest.raises(UserError, match=r"earlier confirmation are needed, but .*parquet is missing"):
        check_as_resume_does(tuner.confirm_search, folder.path)


def test_a_checkpoint_that_is_missing_or_another_trials_is_called_so(search, corpus):
    folder = open_folder(search)
    state = Journal(folder).state
    choice = json.loads((search / "best/run.json").read_text())["trial"]
    files = sorted((search / "checkpoints").iterdir())
    own = [path for path in files if path.name.startswith(f"{choice:05}")]
    shutil.rmtree(search / "best")  # a whole one would be left alone, with no need of a checkpoint
    for path in own:
        shutil.copy(next(other for other in files if other not in own), path)
    assert "it is another trial's" in inline.store_models(folder, state)
    for path in own:
        path.unlink()
    assert "it is missing" in inline.store_models(folder, state)


def test_damaged_starting_weights_are_refused(search, corpus, tmp_path):
    config = Journal(open_folder(search)).state.trials[0].config
    train(config, corpus, tmp_path / "start", lambda line: None)
    folder = inline.create(tmp_path / "tuned", corpus, ONE | {"start_from": str(tmp_path / "start")})
    check_as_resume_does(tuner.resume_search, folder.path)
    DAMAGES["zero"](folder.path / SHARED, None, 0.9)
    with pytest.raises(UserError, match=f"{SHARED} is damaged"):
        check_as_resume_does(tuner.resume_search, folder.path)


def test_a_model_that_exits_or_changes_shape_fails_its_trial_at_once(corpus, tmp_path):
    references = {fault: {"model.fault": fault} for fault in FAULTS}
    seen = []
    folder = inline.create(tmp_path, corpus, ONE | {"model": FAULTY, "references": references})
    trials = inline.run(folder, observe=seen.append).state.trials
    assert [(trial.failure, FAULTS[trial.name] in trial.message) for trial in trials] == [("failed", True)] * 4
    assert sum(isinstance(event, AttemptStarted) for event in seen) == 4


@pytest.mark.parametrize("name", ["1,000", "007", "1 ± 2", "1e+03"])
def test_a_name_that_looks_like_a_number_stays_text_in_csv(name):
    table = Table([{"model": name, "against": name, "parameters": "1,000"}], ["model", "against", "parameters"])
    assert list(csv.reader(io.StringIO(export.as_csv(table))))[1] == [name, name, "1000"]
