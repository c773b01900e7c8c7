"""Every Python block in the docs runs. The blocks of one page share a namespace."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def program_of(page):
    """The page's code, each line at the number that it has on the page."""
    text, program = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n"))
        program += textwrap.dedent(block[2])
    return program


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if program_of(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path):
    program = program_of(page)
    for peer in re.findall(r"^(?:import|from) (torch|jax)\b", program, re.MULTILINE):
        pytest.importorskip(peer)
    script = tmp_path / f"{page.stem}_page.py"
    script.write_text(program, encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


ALL_PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.name)
def test_every_file_that_a_page_names_exists(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", prose)
    paths = re.findall(r"`((?:backends|docs|examples|tenferro|tests|tools|typed)/[\w./-]*)`", prose)
    named = [page.parent / link for link in links] + [ROOT / path for path in paths]
    assert not [str(path) for path in named if not path.exists()]


def anchors_of(page):
    """Its headings as GitHub spells them in a link."""
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_heading_that_a_page_links_to_exists():
    links = [
        (page, page.parent / (file or page.name), anchor)
        for page in ALL_PAGES
        for file, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text("utf-8"))
    ]
    assert links
    assert not [link for link in links if link[2] not in anchors_of(link[1])]
