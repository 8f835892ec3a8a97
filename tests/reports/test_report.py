import csv
import io
import re
from collections import Counter
from html.parser import HTMLParser

import pytest

from memdeck_core.audit import ItemKind, start_audit
from memdeck_core.audit.estimates import Observation, estimate
from memdeck_core.audit.rates import audit_rates
from memdeck_core.audit.records import save_labels
from memdeck_core.health import CAPTURE_SUCCESS, HIT_RATE, Metric
from memdeck_core.reports import build_report, judge_release, render
from tests.support.audits import SECRET, add_audit, add_drawn_audit, add_project
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import add_memories

FORMULA = '=HYPERLINK("x")'
PNPM = "This project installs its packages with pnpm, and never with npm."
MARKUP = "<script>alert(1)</script> | ![x](y) \x1b[31m 部署"


@pytest.fixture
def report(deck, home):
    add_project(deck, home, {(MARKUP, "Done."): (FORMULA, MARKUP, f"The token is {SECRET}")})
    add_audit(deck, "earlier", [{"m": "relevant"}] * 3)
    audit = add_drawn_audit(deck)
    labels = {item.id: "misleading" for item in audit.steps[0].items} | {"s1": "missed"}
    return build_report(deck, save_labels(deck, audit, labels))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = Counter()
        self.attributes = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_every_format_has_the_verdict_and_none_a_secret_or_an_escape(report):
    for form in ("md", "html", "csv"):
        text = render(report, form)
        assert "1 open secret finding" in text
        assert "部署" in text
        assert SECRET not in text
        assert "\x1b" not in text


def test_the_page_stands_alone_and_stored_markup_stays_text(report):
    html = render(report, "html")

    page = Page(html)
    assert page.tags["svg"] == 3
    assert not {"script", "link", "img", "a"} & page.tags.keys()
    assert not {"src", "href"} & page.attributes
    assert not re.search(r"url\(|@import", html)
    assert "<script>alert(1)</script>" in page.text


def test_stored_text_cannot_break_a_markdown_table_or_load_an_image(report):
    lines = render(report, "md").splitlines()
    start = lines.index("## Memories that misled") + 4
    rows = lines[start : start + 3]

    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [3, 3, 3]
    assert not any(re.search(r"(?<!\\)[<\[]", row) for row in rows)


def test_the_spreadsheet_has_numbers_and_no_formula(report):
    rows = list(csv.DictReader(io.StringIO(render(report, "csv"))))

    by_name = {(row["section"], row["name"]): row for row in rows}
    assert (by_name["rate", "misleading"]["value"], by_name["rate", "misleading"]["n"]) == (
        "1.0",
        "3",
    )
    assert by_name["change", "relevant"]["value"] == "-1.0"
    assert ("metric", "recall.hitRate") in by_name
    assert f"'{FORMULA}" in [row["text"] for row in rows]


GOOD = [{"a": "relevant", "b": "noise"}] * 12


@pytest.mark.parametrize(
    ("turns", "gauge", "findings", "decision"),
    [
        (GOOD, None, ["duplicate"], "go"),
        ([], None, [], "inconclusive"),
        (GOOD[:9], None, [], "inconclusive"),
        (GOOD[:9], None, ["injection"], "hold"),
        ([{"a": "noise"}] * 12, None, [], "hold"),
        (GOOD[:5] + [{"a": "noise"}] * 7, None, [], "caution"),
        ([*GOOD, {"a": "misleading"}], None, [], "caution"),
        ([{"a": "relevant", "b": "misleading"}] * 12, None, [], "hold"),
        (GOOD, CAPTURE_SUCCESS, [], "caution"),
        (GOOD, HIT_RATE, [], "hold"),
    ],
)
def test_the_verdict(deck, turns, gauge, findings, decision):
    failing = [Metric(gauge.name, gauge.title, 1, 50, gauge)] if gauge else []

    verdict = judge_release(
        audit_rates(add_audit(deck, "a1", turns)), 0, failing, Counter(findings)
    )

    assert verdict.decision == decision


def test_a_misleading_fact_calls_for_caution(deck):
    rates = audit_rates(add_audit(deck, "a1", GOOD))
    rates = {**rates, "facts-misleading": estimate([Observation(True, "a query")])}

    assert judge_release(rates, 0, [], Counter()).decision == "caution"


def test_it_opens_with_the_verdict_and_three_actions_and_shows_no_id(deck):
    add_memories(deck, f"The bot signs in with {SECRET} at night.", *[PNPM] * 2)
    turns = [{"a": "relevant", "b": "noise", "c": "noise"}] * 3 + [
        dict.fromkeys("abc", "noise")
    ] * 9
    text = render(build_report(deck, add_audit(deck, "a1", turns)), "md")

    _, verdict, cause, *_ = text.split("\n\n")
    assert verdict.startswith("**Memory is not helping much. Verdict: hold.")
    assert "3 of 12 audited turns" in cause
    assert re.findall("^## (.*)", text, re.MULTILINE)[:3] == [
        "Do next",
        "What was fixed",
        "The change since last time",
    ]
    assert text.split("## Do next")[1].split("##")[0].count("\n- ") == 3
    assert not any(id_[:8] in text for id_ in deck.memories().table["id"].to_pylist())
    assert "cosine" not in text


@pytest.mark.slow
def test_one_report_covers_the_last_audit_of_every_project(visible):
    deck = visible.deck()
    turns = 0
    for name in ("shop-api", "shop-api", "infra"):
        audit = start_audit(deck, visible.scope(name), seed=turns)
        given = [item.id for item in audit.items if item.kind is ItemKind.RECALL]
        audit = save_labels(deck, audit, dict.fromkeys(given, "noise"))
        turns = audit.progress(ItemKind.RECALL)[0] + (turns if name == "infra" else 0)

    result = memdeck_json("audit", "report", "--all", *flags(deck))

    assert (result["scope"], result["turns"]["labelled"]) == (None, turns)
    assert result["change"]["rates"]
    text = memdeck("audit", "report", "--all", *flags(deck)).stdout
    assert text.startswith("# Memory audit of all projects")


def test_the_command_writes_each_file_and_can_gate_a_script(deck, home, report):
    files = [word for name in ("r.md", "r.HTML", "r.csv") for word in ("-o", name)]

    memdeck("audit", "report", "latest", *files, "--check", *flags(deck), exit_code=3)

    assert (home / "r.md").read_text("utf-8") == memdeck(
        "audit", "report", "latest", *flags(deck)
    ).stdout
    assert (home / "r.HTML").read_text("utf-8").startswith("<!doctype html>")
    assert (home / "r.csv").read_bytes().startswith(b'\xef\xbb\xbf"section"')
