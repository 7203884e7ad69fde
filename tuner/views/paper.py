"""A search's result for a paper: one table, the notes that go under it, and a paragraph of method."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from qa.scoring import metrics, names
from tuner import plans
from tuner.evidence import ranking
from tuner.evidence.best_values import best_values
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.evidence.intervals import Interval
from tuner.evidence.readings import MAX_RATIO, Reading, compared, readings, training_cost
from tuner.evidence.standings import Candidate
from tuner.evidence.tested import Tested
from tuner.history.events import EffectTest
from tuner.history.state import SearchState
from tuner.history.trial import configuration_of
from tuner.spec import labels
from tuner.spec.scale import RATE
from tuner.views import describe, tested, tuning
from tuner.views.table import Table, duration, spread
from tuner.views.trial_tables import front_members, identity_cells, setting_columns

_HEADINGS = {"shared": "shared", "tuned": "tuned", "equal_cost": "equal cost"}
UNTUNED, HELD_OUT = "untuned", "held-out"


def table(state: SearchState, tests: Sequence[Tested] = ()) -> Table:
    """A row for each configuration, and then for each effect. Each reading is a column of differences in F1."""
    spec = state.spec
    settings = {name: setting_columns(state).get(name, labels.short(name)) for name in (RATE, *spec.tune)}
    rows = {each: _row(state, each, settings) for each in _members(state)}
    for reading in readings(state):
        heading = _HEADINGS[reading.name] if spec.tune else UNTUNED
        rows[reading.first.candidate][heading] = "baseline"
        rows[reading.other.candidate][heading] = _cell(reading.change(state))
    changes: dict[str, dict[str, str]] = defaultdict(dict)
    for effect in decide(state).effects if _has_effects(state) else []:
        if effect.metric != metrics.NLL and effect.examples == spec.budget:
            name = _change(effect.setting, effect.before, effect.after)
            changes[name]["tuned" if spec.tune else UNTUNED] = _cell(effect.change)
    for each in filter(lambda each: each.change, tests):
        cell = f"{_cell(each.change, '+.3f')} in NLL" if each.metric == "NLL" else _cell(each.change)
        if same := _reading_of(state, each.test):
            rows[same.first.candidate][HELD_OUT], rows[same.other.candidate][HELD_OUT] = "baseline", cell
        else:
            changes[_tested_change(each.test)][HELD_OUT] = cell
    effects = [{"name": name} | cells for name, cells in changes.items()]
    shown = dict.fromkeys([*setting_columns(state).values(), *settings.values()])
    columns = ["name", *shown, "seeds", spec.objective.cost.unit, names.F1, names.ESTIMATED_F1]
    return Table.of([*rows.values(), *effects], [*columns, UNTUNED, *_HEADINGS.values(), HELD_OUT])


def _change(setting: str, before: object, after: object) -> str:
    return f"{labels.short(setting)} from {labels.value(before)} to {labels.value(after)}"


def _tested_change(test: EffectTest) -> str:
    if test.first.reference or test.other.reference:
        return f"from {test.first.label} to {test.other.label}"
    return _change(test.name, *(side.point[test.name] for side in test.sides))


def _reading_of(state: SearchState, test: EffectTest) -> Reading | None:
    """One of the same two configurations."""
    sides = [configuration_of(side.reference, side.point) for side in test.sides]
    for reading in readings(state):
        if [side.candidate.trial.configuration for side in (reading.first, reading.other)] == sides:
            return reading
    return None


def _has_effects(state: SearchState) -> bool:
    """A grid over one setting has that setting's effects among its readings."""
    return bool(state.spec.varied) and (len(state.spec.space) > 1 or not state.spec.grid or bool(state.spec.references))


def _members(state: SearchState) -> list[Candidate]:
    """All of a grid, in its order. Otherwise the choice, the front and the references."""
    decision, ranked = decide(state), decide(state).standings.ranked
    if state.spec.grid:
        order = {name or labels.assignments(own): place for place, (name, own) in enumerate(state.spec.grid)}
        return sorted(ranked, key=lambda each: order.get(tuning.configuration(each.trial), len(order)))
    shown = {decision.trial, *(each.trial for each in [*front_members(state), *decision.standings.front()])}
    return [each for each in ranked if each.trial in shown]


def _row(state: SearchState, member: Candidate, settings: dict[str, str]) -> dict[str, str]:
    trial, cost = member.trial, state.spec.objective.cost
    row = {"name": tuning.row_name(state, trial), "seeds": str(len(member.runs)), cost.unit: cost.number(member.cost)}
    own, best = trial.config.settings() if trial.config.train else {}, best_values(state, trial)
    for name, heading in settings.items():
        if name in best:
            row[heading] = labels.value(best[name].value) + (" (edge)" if best[name].at_edge else "")
        elif name in own:
            row[heading] = labels.value(own[name]) + (" (fixed)" if state.spec.tune else "")
    if not state.spec.grid:
        return identity_cells(state, trial) | row | {names.ESTIMATED_F1: _cell(member.f1.as_score, ".1f")}
    return row | {
        names.F1: spread([run.results[state.spec.budget].metrics[metrics.FITTED_F1] for run in member.runs], ".1f")
    }


def _cell(found: Interval | None, form: str = "+.1f") -> str:
    if found is None:
        return ""
    mean, low, high = (format(each, form) for each in found)
    return f"{mean} ({low} to {high})" if math.isfinite(found.high) else mean


def notes(state: SearchState) -> list[str]:
    """How to read the table, and why a reading is missing from it."""
    spec, found = state.spec, readings(state)
    members = [each.trial for each in _members(state)]
    lines = ["F1 is the mean ± SD over seeds." if spec.grid else "Estimated F1 has its 95% interval beside it."]
    if spec.tune and not spec.grid:
        lines.append(
            f"A trial's {tuning.nouns(spec.tune)} and estimated F1 come from a fit to all runs, so it may have had no "
            "run at those values."
        )
    if found:
        first = tuning.configuration(found[0].first.candidate.trial)
        lines.append(f"Each reading is a configuration's F1 minus that of {first}, with its 95% interval.")
    if found and spec.tune:
        lines.append(
            f"Tuned is the headline: each side has its own {tuning.nouns(spec.tune)}. Under shared, both have that of "
            f"{first}. At equal cost, each has its own, and the cheaper side trains on more examples."
        )
        for other in dict.fromkeys(each.other.candidate for each in found):
            lines += _of_one(state, {each.name: each for each in found if each.other.candidate is other})
    if _has_effects(state):
        basis = tuning.effects_basis(state)
        lines.append(f"A row that names a change gives its effect on F1 and its 95% interval{basis}.")
    if spec.tune and len(compared(spec)) < 2:
        lines.append("Shared and equal-cost readings need a grid with several references, or over one setting.")
    if any((change := each.change(state)) and math.isinf(change.high) for each in found):
        lines.append("A reading has no interval if it rests on one seed, which cannot show how much seeds differ.")
    return [
        *lines,
        *filter(None, [tuning.untuned(members).strip()]),
        *tuning.edges(state, members),
        *tuning.left_out(state),
    ]


def held_out_notes(findings: Findings) -> list[str]:
    """That column has seeds, questions and a level of its own."""
    lines = tested.lines(findings)
    return ["The held-out column comes from separate tests, on fresh seeds.", *lines] if lines else []


def _of_one(state: SearchState, own: dict[str, Reading]) -> list[str]:
    trials = [side.candidate.trial for side in (own["tuned"].first, own["tuned"].other)]
    name, lines = tuning.configuration(trials[1]), []
    if not all(trial.config.train for trial in trials):
        return [f"{name} has only the tuned reading, because one side is scored without training."]
    if "shared" not in own:
        lines.append(f"{name} has no shared reading, because it fixes its own {tuning.nouns(trials[0].tuned)}.")
    if (equal := own.get("equal_cost")) is None:
        low, high = sorted(training_cost(state, trial) for trial in trials)
        lines.append(
            f"{name} has no reading at equal cost: one side costs {high / low:.1f} times as much as the other, "
            f"and the limit is {MAX_RATIO:g}."
        )
    elif equal.first.examples == equal.other.examples:
        lines.append(f"{name} costs the same as the baseline, so its reading at equal cost is the tuned one.")
    else:
        lines.append(
            f"At equal cost, {name} has {equal.other.examples:,} examples and the baseline {equal.first.examples:,}."
        )
    for reading in own.values():
        runs = [run for side in (reading.first, reading.other) for run in side.runs(state)]
        failures = Counter(run.failure.replace("_", " ") for run in runs if run.failure)
        lost = labels.listed([f"{labels.count(count, 'run')} {failure}" for failure, count in failures.items()])
        if reading.change(state) is None:
            lines.append(f"{name} has no {_HEADINGS[reading.name]} reading: {lost or 'its runs have not finished'}.")
        elif lost:
            lines.append(f"The {_HEADINGS[reading.name]} reading of {name} counts only runs that finished: {lost}.")
    return lines


def method(state: SearchState) -> str:
    spec, corpus = state.spec, state.record.corpus
    sentences = [
        describe.purpose(state).replace("This search", "This study", 1),
        f"The settings start from the preset {spec.shared['preset']}." if "preset" in spec.shared else "",
        f"The training set has {corpus.splits['train'].questions:,} questions.",
        *(f"The values of {labels.short(name)} are {describe.values(each)}." for name, each in spec.varied.items()),
        plans.plan_of(spec).describe(spec),
        tuning.plan(spec),
        *_tried(state),
        f"Scores are F1 on {state.record.questions['selection'].count:,} dev questions, which also made every choice",
    ]
    sentences[-1] += ", with a no-answer threshold that was fitted on other paragraphs." if corpus.abstains else "."
    if not spec.grid:
        sentences.append("Estimates come from one regression on all runs that reached the budget.")
    if readings(state):
        sentences.append("The 95% interval of a reading allows for other seeds and other questions.")
    if _has_effects(state):
        sentences.append("An effect is averaged over the other settings, and its 95% interval allows for other seeds.")
    sentences.append(tuning.untuned(state.trials).strip().replace("so this holds", "so the results hold"))
    hardware = labels.listed([*dict.fromkeys(filter(None, (each for _, each in state.starts)))])
    sentences.append(f"In all, {describe.effort(state)}. That took {duration(state.clock)} (h:mm:ss)")
    sentences[-1] += f" on {hardware}." if hardware else "."
    return " ".join(filter(None, sentences))


def _tried(state: SearchState) -> list[str]:
    sentences = []
    for name in state.spec.tune:
        if values := [run.tuned[name] for run in (*state.tuning, *state.trials) if name in run.tuned]:
            span = f"{labels.value(min(values))} to {labels.value(max(values))}"
            sentences.append(f"In the end, the {tuning.noun(name)} was tried from {span}.")
    if state.tuning:
        by_loss = ranking.tunes_by_loss(state, state.spec.tuning_stops[-1])
        basis = "" if by_loss else "F1 once that was clearly above always abstaining, and else by "
        sentences.append(
            f"Tuning runs were ranked by {basis}dev loss. "
            "The chosen value is the best run's or, within a range, is interpolated between it and its neighbours. "
            "Tuning runs had a seed of their own, and count in no score."
        )
    return sentences
