"""MLflow as `tuner ui` serves it, with six searches in one experiment, and a real browser."""

import ast
import json
import re
import shutil
import signal

import psutil
import pytest
from playwright.sync_api import expect

import qa
from qa.scoring import names
from tests.support import made_up
from tests.support.browser import LAPTOP, page_of, resize
from tests.support.commands import Shell, wait_for
from tests.support.servers import free_ports, request
from tests.support.tracking import assert_mirrored, client_of, runs
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.storage.lease import Lease
from tuner.views import advice, describe, trial_tables
from tuner.views.tracking import board
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking.store import latest

PHONE, WIDE = 360, 2560
KINDS = ["running", "confirmed", "tuned", "finished"]
SPEED = "speed in examples per s"
GRID = """() => {
  const edge = document.querySelector(".ag-root")?.getBoundingClientRect().right;
  const headings = {}, rows = [];
  for (const each of document.querySelectorAll(".ag-header-cell")) {
    headings[each.getAttribute("col-id")] = each.innerText;
  }
  for (const cell of document.querySelectorAll(".ag-row .ag-cell")) {
    const cut = [cell, ...cell.querySelectorAll('.ag-cell-value')].some(each => each.scrollWidth > each.clientWidth);
    const whole = cell.getBoundingClientRect().right <= edge && !cut;
    const row = (rows[cell.parentElement.getAttribute("row-index")] ??= {});
    if (whole) row[headings[cell.getAttribute("col-id")]?.trim()] = (cell.querySelector("a") ?? cell).innerText.trim();
  }
  return rows;
}"""


@pytest.fixture(scope="module")
def ui(searches, blank_store, tmp_path_factory):
    """The store is empty at first, so this also rebuilds each search from its folder."""
    shell = Shell(tmp_path_factory.mktemp("ui"))
    shell.store, running = shutil.copy(blank_store, shell.folder / "mlflow.db"), searches["running"].folder
    [shell.port] = free_ports(1)
    with Lease(running, None), MirrorProcess(f"sqlite:///{shell.store}") as mirror:  # as the search's driver has them
        mirror.nudge(running, (1, 0))
        folders = [search.folder.path for search in searches.values()]
        process = shell.start("-m", "tuner", "ui", *folders, "--port", shell.port)
        wait_for(lambda: process.poll() is not None or "Ctrl-C" in process.log.read_text())
        wait_for(lambda: any("verdict" in run["tags"] for run in runs(shell.store, running.path)))
    shell.base, shell.links = f"http://127.0.0.1:{shell.port}", re.findall(r"http://\S+", process.log.read_text())
    assert shell.links, process.log.with_suffix(".err").read_text()
    shell.token, shell.server = re.search(r"token=(\w+)", shell.links[0])[1], process
    yield shell
    process.send_signal(signal.SIGINT)
    assert shell.finish(process).err == ""
    wait_for(lambda: not shell.processes(), 10)
    shell.close()


def parent_of(ui, search):
    return next(run for run in runs(ui.store, search.folder.path) if "trial" not in run["tags"])


def pages_of(ui, search):
    experiment, record = re.search(r"/experiments/(\d+)/", ui.links[0])[1], search.state.record
    return board.Pages(experiment, board.key(record, record.id), parent_of(ui, search)["id"])


@pytest.fixture(scope="module")
def page(browser, ui):
    """The UI takes seconds to load, so one page visits every address. Only its first has the token."""
    with page_of(browser) as page:
        page.goto(ui.links[-2])
        page.wait_for_selector(".ag-row a:has-text('bidaf')")
        page.goto(ui.base)
        yield page


def visit(page, ui, address, until):
    page.goto(f"{ui.base}/#/prompts")  # so that nothing of the last page is taken for this one
    page.wait_for_selector(".ag-root, :text('About this')", state="detached")
    page.goto(f"{ui.base}/{address}")
    page.wait_for_selector(until, state="attached")


def table(page, ready=lambda rows: True):
    """The cells that can be read whole, by row, once the table has its preset columns and is ready."""

    def drawn():
        page.wait_for_timeout(100)
        rows = page.evaluate(GRID)
        return rows if rows and all(row and "outcome" in row for row in rows) and ready(rows) else None

    return wait_for(drawn, 90)


def link(page, text):
    return page.locator(f"a[target]:text-is('{text}')").first.get_attribute("href")


def test_the_runs_are_rebuilt_from_the_folders(ui, searches):
    for search in searches.values():
        if not search.live:
            assert_mirrored(ui.store, search.folder.path)
    [reference] = [run for run in runs(ui.store, searches["finished"].folder.path) if run["name"] == "bidaf"]
    assert len([name for name, *_ in reference["metrics"] if name == "train/loss"]) > 50
    assert "Choose another with --port" in ui.run("-m", "tuner", "ui", "--port", ui.port, code=2).err
    links = board.links(f"{ui.base}/?token={ui.token}", latest(client_of(ui.store)))
    assert re.findall(r"http://\S+", links) == ui.links[-2:]


def test_a_request_without_the_token_is_refused(browser, ui, searches):
    run = parent_of(ui, searches["finished"])["id"]
    report, api = f"/get-artifact?run_uuid={run}&path=report.html", f"/api/2.0/mlflow/runs/get?run_id={run}"
    with page_of(browser) as page:

        def status(path, **options):
            return page.request.fetch(ui.base + path, **options).status

        for path in ("/", "/health", "/static-files/favicon.ico", "/api/2.0/mlflow-artifacts/artifacts", report, api):
            assert request(ui.port, path, token=ui.token), path
            assert status(path) == status(path, params={"token": "é"}) == 403
            assert status(path, headers={"Authorization": f"Bearer {ui.token[:-1]}"}) == 403
        for path in ("/api/2.0/mlflow/runs/delete", "/ajax-api/2.0/mlflow/runs/delete", "/graphql"):
            assert status(path, method="POST", data={"run_id": run}) == 403
        assert status(f"/?token={ui.token}") == status(report) == status(api, headers={"Origin": ui.base}) == 200
        assert status(api, headers={"Origin": "http://127.0.0.1:1"}) == 403  # a page that another user serves


def test_the_token_is_in_no_process_list_or_file_and_there_is_no_other_port(ui):
    server = psutil.Process(ui.server.pid)
    assert server.children() == []
    assert [each.laddr for each in server.net_connections("all") if each.status == "LISTEN"] == [("127.0.0.1", ui.port)]
    assert ui.token not in repr([server.cmdline(), server.environ()])
    files = [path for path in ui.folder.parent.rglob("*") if path.is_file()]
    assert [path for path in files if ui.token.encode() in path.read_bytes()] == [ui.server.log]  # its terminal


def test_a_newcomer_is_led_from_the_experiment_to_the_leaderboard(page, ui, searches):
    page.get_by_role("link", name="search", exact=True).first.click()
    page.locator("a[target]:text-is('leaderboard')").first.wait_for()
    latest = searches["finished"]
    assert (link(page, "leaderboard"), link(page, "answer")) == (
        pages_of(ui, latest).leaderboard,
        pages_of(ui, latest).answer,
    )
    visit(page, ui, link(page, "leaderboard"), ".ag-row")
    assert table(page)[0].keys() >= {"outcome", "estimated F1", "F1", "EM", SPEED, "MFLOPs", "width"}
    resize(page, PHONE)
    assert table(page)[0].keys() >= {"outcome", "estimated F1", "F1", "EM", SPEED}
    resize(page, LAPTOP)
    page.locator("button:has-text(': leaderboard')").click()
    for kind in made_up.KINDS:
        page.wait_for_selector(f"[role^=menuitem]:has-text('{kind}: leaderboard')")


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[] if kind == "finished" else pytest.mark.slow) for kind in [*made_up.KINDS, "tuned"]],
)
def test_the_search_run_has_the_answer_and_its_leaderboard_agrees_with_the_report(page, browser, ui, searches, kind):
    search = searches[kind]
    visit(page, ui, pages_of(ui, search).answer, "a[target]:text-is('Leaderboard')")
    text = page.inner_text("body")
    assert search.answer.sentence in text
    assert "fitted F1" not in text and "winner/F1" not in text and "mlflow.tuner" not in text
    assert ("It declines" in text) == bool(search.answer.trial and search.state.record.corpus.abstains)
    assert ("winner/estimated F1" in text) == (Findings(search.folder, search.state).verdict != "none")
    assert page.locator("a[target]:text-is('Report')").count() == (not search.live)
    side = page.locator(":text('About this run')").bounding_box()
    assert side["x"] + side["width"] <= LAPTOP
    leaderboard = link(page, "Leaderboard")

    with page_of(browser, java_script_enabled=False) as report:
        report.goto(search.report)
        headings = [each.replace("\u200b", "") for each in report.locator("#trials th").all_text_contents()]
        cells = report.locator("#trials td").all_text_contents()
    expected = [dict(zip(headings, cells[at:], strict=False)) for at in range(0, len(cells), len(headings))]
    resize(page, WIDE)
    visit(page, ui, leaderboard, ".ag-row")
    rows = table(page)
    resize(page, LAPTOP)
    ours = {row["Run Name"]: row for row in rows}
    assert ours.keys() == {row["trial"] for row in expected}
    settings = {heading: name for name, heading in trial_tables.setting_columns(search.state).items()}
    for theirs in expected:
        row = ours[theirs["trial"]]
        for name in ["outcome", *settings, *([] if search.live else ["why"])]:
            assert row.get(name, row.get(settings.get(name), "-")) == (theirs.get(name) or "-")
        for name in (trial_tables.sorted_by(search.state), names.F1, names.EM, names.SPEED, "examples"):
            assert not theirs.get(name) or float(row[board.metric_name(name)]) == float(theirs[name].replace(",", ""))
    chosen = [describe.name_of(search.state, search.answer.trial)] if search.answer.trial else []
    assert [name for name, row in ours.items() if row.get("note") == "choice"] == chosen
    if kind != "failed":
        order = page.locator("button:has-text('Sort:')").inner_text().removeprefix("Sort: ")
        scores = [float(row[order]) for row in rows if row[order] != "-"]
        assert scores and scores == sorted(scores, reverse="F1" in order)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_leaderboard_that_is_sorted_by_a_setting_survives_a_reload_and_back(page, ui, searches, kind):
    state = searches[kind].state
    setting = {"tuned": "optimizer.schedule"}.get(kind) or next(iter(board.numeric_settings(state).values()))
    resize(page, WIDE)
    visit(page, ui, pages_of(ui, searches[kind]).leaderboard, ".ag-row")
    table(page)
    shown = "rows => rows.map(each => getComputedStyle(each).backgroundColor)"
    colours = page.eval_on_selector_all("[data-testid=experiment-view-table-run-color]", shown)
    given = [run["tags"] for run in runs(ui.store, searches[kind].folder.path) if run["tags"]["phase"] == "search"]
    assert set(colours) == {"rgb({}, {}, {})".format(*bytes.fromhex(each["mlflow.runColor"][1:])) for each in given}
    assert len(set(colours)) == len(state.trials)

    def descends(rows):
        values = [row.get(setting, "-") for row in rows]
        values = [each if kind == "tuned" else float(each) for each in values if each != "-"]
        return len(set(values)) > 1 and values == sorted(values, reverse=True)

    page.click(f".ag-header-cell >> text='{setting}'")
    page.wait_for_selector(f"button:has-text('Sort: {setting}')")
    rows = table(page, descends)
    page.reload()
    assert table(page, descends) == rows
    page.locator(".ag-row a").first.click()
    page.wait_for_selector(":text('proposed_by')")
    text = page.inner_text("body")
    assert not re.search(r"mlflow\.|search_id|Evaluation runs|\b(order|results|losses|revised):", text)
    page.go_back()
    assert table(page, descends) == rows
    resize(page, LAPTOP)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_two_trials_settings_and_curves_are_on_one_page_that_survives_back(page, ui, searches, kind):
    state = searches[kind].state
    scored = [trial for trial in trial_tables.ordered(state) if trial.results]
    pair = [next((trial for trial in scored if trial.reference), scored[0]), scored[-1]]
    assert kind != "finished" or (pair[0].reference and state.outcome(pair[1], False) == "stopped")
    named = [describe.name_of(state, trial) for trial in pair]
    page.set_viewport_size({"width": LAPTOP, "height": 2200})
    visit(page, ui, pages_of(ui, searches[kind]).comparison, ".ag-row")
    page.click(".ag-row a >> nth=0")
    page.wait_for_selector(":text('About this run')")
    page.go_back()
    page.wait_for_selector(":text('All runs are hidden')")
    for name in named:
        page.locator(".ag-row").filter(has=page.get_by_text(name, exact=True)).get_by_text("Unhide run").locator(
            ".."
        ).click()
    curves = "Object.fromEntries(document.querySelector('.js-plotly-plot')?.data?.map(one => [one.name, one.y]) ?? [])"
    page.wait_for_function(f"Object.values({curves}).filter(scores => scores.length).length == 2")
    scores = [[float(names.cells(each.metrics)[names.F1]) for each in trial.results.values()] for trial in pair]
    assert page.evaluate(curves) == dict(zip(named, scores, strict=True))
    first, second = (trial.config.settings() for trial in pair)
    listed = set(page.locator("[role=table]:has-text('Compare by')").inner_text().split())
    assert listed & first.keys() == {name for name in first.keys() & second if first[name] != second[name]} != set()
    assert ("then on whole passages" in page.inner_text("body")) == (kind == "tuned")
    resize(page, LAPTOP)


@pytest.mark.slow
def test_the_chart_against_cost_has_only_the_trials_that_finished(page, ui, searches):
    state = searches["finished"].state
    visit(page, ui, pages_of(ui, searches["finished"]).charts, ".js-plotly-plot .xtitle:has-text('MFLOPs')")
    points = page.locator(".js-plotly-plot:has(.xtitle:has-text('MFLOPs'))").first.evaluate("plot => plot.data[0].y")
    assert sorted(points) == sorted(round(each.f1.mean, 1) for each in decide(state).standings.ranked)
    assert len(points) < len(state.trials)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_report_draws_its_charts_and_reaches_its_glossary_inside_mlflow(page, ui, searches, kind):
    visit(page, ui, pages_of(ui, searches[kind]).artifact("report.html"), "iframe")
    report = page.frame_locator("iframe")
    report.locator("figure .point").first.wait_for()
    report.locator("nav a:text('Words used here')").click()
    expect(report.locator("#words + details dt").first).to_be_in_viewport()


@pytest.mark.slow
def test_the_logged_model_loads_by_the_lines_that_are_shown(page, ui, searches):
    search = searches["confirmed"]
    visit(page, ui, pages_of(ui, search).answer, "pre:has-text('load_model')")
    lines = [page.inner_text("pre:has-text('load_model')")]
    visit(page, ui, link(page, "Model"), "pre:has-text('models:/')")
    lines.append(page.inner_text("pre:has-text('models:/')"))
    lines.append("print(model.metadata.signature.inputs.input_names(), model.predict(model.input_example))")
    out = ui.run("-c", "\n".join(lines), MLFLOW_DISABLE_TELEMETRY="true").out.splitlines()
    model = qa.load_model(search.folder.path / "confirmed", allow_import=["tests.support.models"])
    answers = [model.ask(**advice.EXAMPLE).text]
    assert out[::2] == [str(answers), str(answers), f"['context', 'question'] {answers}"]
    rows = ast.literal_eval(out[3])
    assert [row["rank"] for row in rows] == [1, 2, 3] and [rows[0]["answer"]] == answers
    query = {"experiment_ids": [pages_of(ui, search).experiment]}
    listed = json.loads(request(ui.port, "/api/2.0/mlflow/logged-models/search", "POST", query, ui.token))["models"]
    assert sorted(each["info"]["name"] for each in listed) == ["confirmed", "model"]
