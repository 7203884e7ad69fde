"""A forecast in words."""

from tuner import plans
from tuner.scheduling.forecast import Forecast, runs_in
from tuner.spec.search_spec import SearchSpec
from tuner.views.stages import further_runs
from tuner.views.table import duration, table

RAY_AND_MLFLOW_MB = 1000  # Ray's own processes, the driver and the mirror


def forecast_lines(spec: SearchSpec, forecast: Forecast, start_seconds: float) -> list[str]:
    workload = plans.plan_of(spec).workload(spec)
    rungs = [
        {
            "examples": f"{rung:,}",
            "trials": str(count + workload.references),
            "dev questions": f"{forecast.questions[spec.questions_at(rung)].count:,}",
        }
        for rung, count in zip(spec.rungs, workload.at_rungs, strict=True)
    ]
    trained = [each for each in forecast.tested if each.trains]
    speeds = [each.examples_per_s for each in trained or forecast.tested]
    peak, at_once = max(each.peak_mb for each in forecast.tested), min(forecast.slots, runs_in(spec))
    if forecast.request.gpus:
        memory = f"{peak / 1024:.1f} GB a trial, on {forecast.request.gpus:g} of a GPU"
    else:
        memory = f"{peak / 1024:.1f} GB a trial, {(peak * at_once + RAY_AND_MLFLOW_MB) / 1024:.1f} GB in all"
    return [
        "",
        *table(rungs, list(rungs[0])),
        *further_runs(spec, workload.tuning, len(workload.readings)),
        "",
        f"Speed:  {min(speeds):,.0f} to {max(speeds):,.0f} examples/s, for {len(speeds)} configurations "
        f"({forecast.tested[0].device}), {at_once} at once",
        f"Time:   about {duration(start_seconds + forecast.seconds(spec))}"
        + ("; longer if slow configurations win" if len(spec.rungs) > 1 else ""),
        f"Memory: about {memory}",
        f"Disk:   up to {forecast.disk_mb(spec):,.0f} MB",
        "",
        "This was a dry run: no search was written.",
    ]
