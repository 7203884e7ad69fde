"""MLflow as `tuner ui` serves it, with five searches in one experiment, and a real browser."""

import ast
import json
import re
import shutil
import signal

import psutil
import pytest

import qa
from tests.support import made_up
from tests.support.browser import LAPTOP, PHONE, page_of, resize
from tests.support.commands import Shell, wait_for
from tests.support.servers import free_ports, request
from tests.support.tracking import assert_mirrored, client_of, runs
from tuner.evidence.decision import decide
from tuner.evidence.findings import Findings
from tuner.storage.lease import Lease
from tuner.views import advice
from tuner.views.tracking import board
from tuner.views.tracking.process import MirrorProcess
from tuner.views.tracking.store import latest

GRID = """() => {
  const edge = document.querySelector(".ag-root").getBoundingClientRect().right;
  const headings = {}, rows = [];
  for (const each of document.querySelectorAll(".ag-header-cell")) {
    headings[each.getAttribute("col-id")] = each.innerText;
  }
  for (const cell of document.querySelectorAll(".ag-row .ag-cell")) {
    const whole = cell.getBoundingClientRect().right <= edge && cell.scrollWidth <= cell.clientWidth;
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
        page.goto(ui.links[8])
        page.wait_for_selector(".ag-row a:has-text('finished')")
        page.goto(ui.base)
        yield page


def visit(page, ui, address, until):
    page.goto(f"{ui.base}/#/prompts")  # so that nothing of the last page is taken for this one
    page.wait_for_selector(".ag-root, :text('About this')", state="detached")
    page.goto(f"{ui.base}/{address}")
    page.wait_for_selector(until, state="attached")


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
    assert re.findall(r"http://\S+", links) == ui.links[8:10]  # of the fifth search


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
    page.wait_for_selector(".ag-header-cell:has-text('speed')")
    row = page.evaluate(GRID)[1]  # beside the panel that MLflow opens on a first visit
    assert row.keys() >= {"outcome", "fitted F1", "fitted EM", "speed"}
    page.locator("button:has-text(': leaderboard')").click()
    for kind in made_up.KINDS:
        page.wait_for_selector(f"[role^=menuitem]:has-text('{kind}: leaderboard')")


@pytest.fixture(scope="module")
def roomy(page):
    """Without the assistant's panel."""
    page.dispatch_event("button[data-component-id='mlflow.assistant.chat_panel.close']", "click")
    return page


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[] if kind == "finished" else pytest.mark.slow) for kind in made_up.KINDS]
)
def test_the_search_run_has_the_answer_and_its_leaderboard_agrees_with_the_report(roomy, browser, ui, searches, kind):
    page, search = roomy, searches[kind]
    visit(page, ui, pages_of(ui, search).answer, "a[target]:text-is('Leaderboard')")
    text = page.inner_text("body")
    assert search.answer.sentence in text
    assert ("winner/estimated F1" in text) == (Findings(search.folder, search.state).verdict != "none")
    assert page.locator("a[target]:text-is('Report')").count() == (not search.live)
    side = page.locator(":text('About this run')").bounding_box()
    assert side["x"] + side["width"] <= LAPTOP
    leaderboard = link(page, "Leaderboard")
    resize(page, PHONE)
    assert page.locator("a[target]:text-is('Leaderboard')").is_visible()
    resize(page, LAPTOP)

    with page_of(browser, java_script_enabled=False) as report:
        report.goto(search.report)
        headings = [each.replace("\u200b", "") for each in report.locator("#trials th").all_text_contents()]
        cells = report.locator("#trials td").all_text_contents()
    expected = [dict(zip(headings, cells[at:], strict=False)) for at in range(0, len(cells), len(headings))]
    visit(page, ui, leaderboard, f".ag-row a:has-text('{kind}')")
    page.wait_for_selector(".ag-header-cell:has-text('outcome')")
    _, *rows = page.evaluate(GRID)
    assert len(rows) == len(expected)
    settings = [name.rpartition(".")[2] for name in search.state.spec.varied]
    for ours, theirs in zip(rows, expected, strict=True):
        assert ours["Run Name"] == theirs["trial"]
        assert all(ours[name] == (theirs[name] or "-") for name in ["outcome", *settings])
        for name in ("fitted F1", "fitted EM", "speed"):
            assert not theirs.get(name) or float(ours[name]) == float(theirs[name].replace(",", ""))
    examples = {run["name"]: run["tags"].get("examples") for run in runs(ui.store, search.folder.path)}
    assert all(examples[row["trial"]] == (row.get("examples", "").replace(",", "") or "0") for row in expected)
    resize(page, PHONE)
    assert page.locator(f".ag-row a:has-text('{kind}')").count() == 1
    resize(page, LAPTOP)


@pytest.mark.slow
def test_the_chart_against_cost_has_only_the_trials_that_finished(roomy, ui, searches):
    state = searches["finished"].state
    visit(roomy, ui, pages_of(ui, searches["finished"]).charts, ".js-plotly-plot .xtitle:has-text('MFLOPs')")
    points = roomy.locator(".js-plotly-plot:has(.xtitle:has-text('MFLOPs'))").first.evaluate("plot => plot.data[0].y")
    assert sorted(points) == sorted(round(each.f1.mean, 1) for each in decide(state).standings.ranked)
    assert len(points) < len(state.trials)


@pytest.mark.slow
def test_the_report_draws_its_charts_inside_mlflow(roomy, ui, searches):
    visit(roomy, ui, pages_of(ui, searches["finished"]).artifact("report.html"), "iframe")
    roomy.frame_locator("iframe").locator("#front .point").first.wait_for()


@pytest.mark.slow
def test_the_logged_model_loads_by_the_lines_that_are_shown(roomy, ui, searches):
    search = searches["confirmed"]
    visit(roomy, ui, pages_of(ui, search).answer, "pre:has-text('load_model')")
    lines = [roomy.inner_text("pre:has-text('load_model')")]
    visit(roomy, ui, link(roomy, "Model"), "pre:has-text('models:/')")
    lines.append(roomy.inner_text("pre:has-text('models:/')"))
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
