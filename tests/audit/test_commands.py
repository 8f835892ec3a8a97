from tests.support.audits import SECRET, add_project
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, fingerprint


def test_an_audit_from_start_to_send(deck, home):
    add_project(deck, home)

    def run(*words, **options):
        return memdeck_json("audit", *words, *flags(deck), **options)

    started = run("start", "--scope", SCOPE, "--size", 10, "--seed", 3)
    audit = started["audit"]
    items = started["items"]
    assert [item["kind"] for item in items] == ["recall"] * 6 + ["skip"] * 2
    assert "Short sample" in started["notes"][0]
    labels = [
        "relevant",
        "noise",
        "noise",
        "misleading",
        "unsure",
        None,
        "missed",
        "rightly-skipped",
    ]
    for item, label in zip(items, labels, strict=True):
        if label:
            run("label", audit, item["item"], label)

    assert run("resume")["steps"][0]["kind"] == "passed-over"
    finished = run("finish", audit[:5])
    rates = {name: (rate["value"], rate["n"]) for name, rate in finished["rates"].items()}
    assert (rates["relevant"], rates["noise"], rates["missed"]) == ((0.25, 4), (0.5, 4), (0.5, 2))
    assert finished["rates"]["relevant"]["low"] < 0.25 < finished["rates"]["relevant"]["high"]
    assert finished["short"]
    assert run("report", audit)["rates"] == finished["rates"]
    assert [(a["audit"], a["finished"]) for a in run("list")] == [(audit, deck.now())]

    assert not run("send", audit, exit_code=1)["applied"]
    sent = run("send", audit, "--yes")["changes"]
    assert sorted(change["change"] for change in sent) == ["missing", "useful", "wrong"]


def test_looking_prints_texts_masks_secrets_and_writes_nothing(deck, home):
    add_project(deck, home)
    memdeck("audit", "start", "--scope", SCOPE, *flags(deck))
    before = fingerprint(deck.settings.store)

    def run(*words):
        return memdeck("audit", *words, "--read-only", *flags(deck)).stdout

    assert "Which port does the API use?" in run("show", "latest")
    assert SECRET not in run("show", "latest") + run("show", "latest", "--json")
    assert SECRET in run("show", "latest", "--reveal")
    assert "Turn 1 of 2" in run("resume")
    assert "0/2" in run("list")
    assert "Tags must be signed" in run("skips").splitlines()[1]
    assert fingerprint(deck.settings.store) == before


def test_a_skip_is_kept_by_its_id(deck, home):
    add_project(deck, home)
    skip = memdeck_json("audit", "skips", "--limit", 1, *flags(deck))[0]["event_id"]

    memdeck("audit", "keep", skip[:8], "--text", "Sign tags.", "--yes", *flags(deck))

    stored = memdeck_json("audit", "skips", *flags(deck))[-1]["stored_as"]
    assert deck.memories().get(stored).text == "Sign tags."


def test_mistakes_are_refused_with_their_cause(deck, home):
    def refusal(*words):
        return memdeck("audit", *words, *flags(deck), exit_code=1).stderr

    assert "no audit" in refusal("finish", "latest")
    add_project(deck, home)
    assert "nothing to audit" in refusal("start", "--scope", SCOPE, "--since", "2100-01-01")
    assert "read-only" in refusal("start", "--scope", SCOPE, "--read-only")
    assert "too large" in refusal("start", "--scope", SCOPE, "--seed", 10**30)
    memdeck("audit", "start", "--scope", SCOPE, *flags(deck))
    assert "missed, rightly-skipped, unsure" in refusal("label", "latest", "s1", "noise")
    assert "audit skips" in refusal("keep", "nothing", "--yes")
    assert ".md, .html or .csv" in refusal("report", "latest", "-o", "report.pdf")
    assert "inside a store" in refusal("report", "latest", "-o", f"{deck.settings.store}/r.md")
