"""The one name under which people see each score. Programs read the keys in `metrics` instead.

Plain F1 and EM, from 0 to 100, are always those of a model as it answers: with its no-answer threshold.
"""

from collections.abc import Iterable, Mapping

from qa.scoring import metrics

F1, EM, SPAN_F1, NLL, ABSTAINS = "F1", "EM", "span F1", "NLL", "abstains %"
ESTIMATED_F1, ESTIMATED_NLL = "estimated F1", "estimated NLL"  # of a configuration, from all runs together
UNFITTED_F1, UNFITTED_EM = "unfitted F1", "unfitted EM"  # without the threshold, as papers give them
SPEED, SHARED_SPEED = "speed (examples/s)", "shared speed (examples/s)"

JUDGED = {
    F1: metrics.FITTED_F1,
    ABSTAINS: metrics.FITTED_ABSTAIN_RATE,
    EM: metrics.FITTED_EM,
    SPAN_F1: metrics.SPAN_F1,
    NLL: metrics.NLL,
}
UNFITTED = {UNFITTED_F1: metrics.F1, UNFITTED_EM: metrics.EM}
KEYS = JUDGED | UNFITTED


def form(name: str) -> str:
    """The same digits in every view, so that one figure never looks like two. A confirmation's tables have more."""
    return {NLL: ".3f", ESTIMATED_NLL: ".3f", ABSTAINS: ".0f"}.get(name, ".1f")


def cells(measured: Mapping[str, float], names: Iterable[str] = JUDGED) -> dict[str, str]:
    """Those of these scores that were measured, by name."""
    return {name: format(measured[KEYS[name]], form(name)) for name in names if KEYS[name] in measured}


def line(measured: Mapping[str, float], names: Iterable[str] = JUDGED) -> str:
    return "  ".join(f"{name} {value}" for name, value in cells(measured, names).items())
