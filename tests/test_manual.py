"""The manual's links, commands, size and glossary."""

import re
import shlex

import pytest
import typer
import yaml

import qa.cli
import tuner.cli
from tests.support.data import ROOT
from tuner.commands.request import SearchRequest
from tuner.views import glossary

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCE_FOLDERS = ("benchmarks", "docker", "examples", "qa", "search_spaces", "tests", "tuner")
SOURCE_ENDINGS = {".html", ".py", ".sbatch", ".yaml", ""}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_resolves(page):
    links = re.findall(r"\]\((?!https?:)(.*?)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    files = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in SOURCE_ENDINGS]
    named = [
        (path.relative_to(ROOT), link)
        for path in files
        if path.is_file() and "fixtures" not in path.relative_to(ROOT).parts
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_text())
    ]
    assert named
    assert [(path, link) for path, link in named if not resolves(link, ROOT / "README.md")] == []


def test_every_command_has_arguments_and_flags_that_its_program_takes():
    blocks = [block for page in MANUAL for block in page.read_text().split("```")[1::2]]
    text = "".join(blocks).replace("\\\n", "").replace("tuner.search", "tuner search")
    programs = {"qa": typer.main.get_command(qa.cli.app), "tuner": typer.main.get_command(tuner.cli.app)}
    found = re.findall(r"python -m (qa|tuner) (\w+)(.*)", text)
    assert found
    for program, name, arguments in found:
        programs[program].commands[name].make_context(name, shlex.split(arguments, comments=True))


def test_the_search_file_that_is_shown_is_accepted():
    [shown] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/searches.md").read_text(), re.DOTALL)
    spec = SearchRequest(yaml.safe_load(shown), "smoke", None, None, {}).specs["smoke"]
    assert [*spec.references] == ["bidaf", "wide"]


def test_the_manual_can_be_read_in_an_hour():
    readme, *pages = MANUAL
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []
    assert len(pages) <= 12
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 17_000


def test_the_glossary_page_has_the_terms_that_the_report_shows():
    entries = (ROOT / "docs/glossary.md").read_text().split("\n- ")[1:]
    expected = [f"**{term}**: {meaning}" for term, meaning in glossary.TERMS.items()]
    assert [" ".join(entry.split()) for entry in entries] == expected
