"""Relative links in the README and the manual lead somewhere."""

import re

import pytest

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXTS = (".py", ".yaml", ".json", ".txt", ".tpl")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


def test_the_pages_that_other_files_name_exist():
    folders = ("benchmarks", "chart", "controller", "fuzz", "manifests", "queue", "scripts")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*") if path.suffix in TEXTS]
    links = {link for path in files for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text())}
    assert links
    assert [link for link in links if not resolves(ROOT / "README.md", link)] == []


def test_the_picture_needs_no_other_host():
    hosts = re.findall(r"https?://([^/]+)", (ROOT / "docs" / "demo.svg").read_text())
    assert set(hosts) <= {"www.w3.org", "registry.example.com"}
