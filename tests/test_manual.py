import re
from pathlib import Path

import pytest

import dagpool
from dagpool import _core

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MAX_WORDS = 25_000


def written_words(page):
    """Counts code too, but neither the generated tables nor the bars and dashes of Markdown."""
    text = re.sub(r"(?s)<!-- table \w+ -->.*?<!-- end -->", "", page.read_text())
    return sum(any(map(str.isalnum, token)) for token in text.split())


def test_the_manual_is_short():
    words = {page.name: written_words(page) for page in PAGES}
    assert sum(words.values()) <= MAX_WORDS, words


def test_the_manuals_links_lead_somewhere():
    """The site's build checks its own links. These are the ones in the repository."""

    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    links = [
        (page, page.parent / (file or page.name), anchor)
        for page in PAGES
        for prose in page.read_text().split("```")[::2]
        for file, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", prose)
    ]
    assert len(links) > 50
    assert [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"(docs/{page.name})" not in readme.read_text()] == []


def test_every_heuristic_is_described():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in _core.HEURISTICS if f"| `{name}` |" not in text] == []


def is_quoted(message):
    """A quote on the page of errors stands for the message with any text in the place of …."""
    quotes = re.findall(r"^> (.*)", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    patterns = (".*".join(re.escape(part.strip()) for part in quote.split("…")) for quote in quotes)
    return any(re.search(pattern, message) for pattern in patterns)


@pytest.mark.parametrize(
    "command",
    ["eval --scheduler least-left", "eval --scheduler pretrained pretrained-spark"],
)
def test_the_commands_errors_are_quoted_as_they_are(dagpool_command, command):
    assert is_quoted(dagpool_command.error(*command.split()))


def test_the_environments_errors_are_quoted_as_they_are():
    env = dagpool.Env()
    env.reset(seed=0)
    narrow = dagpool.VectorEnv(1, observation="padded", max_jobs=2, num_initial_jobs=3)
    for mistake in (
        lambda: env.step({"stage_idx": 0, "num_exec": 0}),
        lambda: narrow.reset(seed=0),
    ):
        with pytest.raises((ValueError, OverflowError)) as caught:
            mistake()
        assert is_quoted(str(caught.value))
