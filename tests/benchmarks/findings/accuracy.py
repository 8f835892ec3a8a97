"""Precision and recall of the detectors on a labelled set, and their alarms on real notes.

    python -m tests.benchmarks.findings.accuracy [FOLDER] [--notes FILE]

FOLDER has `texts.jsonl` (text, label) and `pairs.jsonl` (a, b, label), and is by default this
one. FILE has a text and a scope on each line. Its findings are printed, for you to judge.
Once a set has guided a change it measures nothing, so write a new one.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.findings.scan import scan_all
from memdeck_core.scopes.catalog import name_scope
from tests.support.credentials import filled
from tests.support.stores import add_memories, make_deck

ALARMS = ("secret", "injection", "junk", "contradiction")


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def store(folder, cases):
    """A deck with the texts of each (scope, texts), and the index of each memory's case."""
    deck = make_deck(folder, embedder="none")
    case_of = {}
    for case, (scope, texts) in enumerate(cases):
        case_of.update(dict.fromkeys(add_memories(deck, *texts, scope=scope), case))
    return deck, case_of


def score(name, flagged, labels, wanted):
    true = {case for case, label in enumerate(labels) if label == wanted}
    hits = len(flagged & true)
    print(f"{name:22} precision {hits}/{len(flagged)}  recall {hits}/{len(true)}")


def score_detectors(deck, case_of, labels, *kinds):
    findings = scan_all(deck, None, kinds=kinds).open
    for kind in kinds:
        of_kind = [finding for finding in findings if finding.kind == kind]
        score(kind, {case_of[id_] for each in of_kind for id_ in each.ids}, labels, kind)
        certain = {case_of[id_] for each in of_kind if each.certain for id_ in each.ids}
        score("  certain only", certain, labels, kind)


def labelled_set(source, scratch):
    texts = read(source / "texts.jsonl")
    cases = [(f"s{n}", [filled(row["text"])]) for n, row in enumerate(texts)]
    deck, case_of = store(scratch / "texts", cases)
    score_detectors(deck, case_of, [row["label"] for row in texts], "secret", "injection", "junk")

    pairs = read(source / "pairs.jsonl")
    labels = [row["label"].replace("same", "duplicate") for row in pairs]
    cases = [(f"s{n}", [row["a"], row["b"]]) for n, row in enumerate(pairs)]
    deck, case_of = store(scratch / "pairs", cases)
    score_detectors(deck, case_of, labels, "duplicate", "contradiction")
    merged = {case_of[change.id] for change in plan_consolidate(deck, None).changes}
    score("merged unasked", merged, labels, "duplicate")

    if (source / "global.jsonl").exists():
        rows = read(source / "global.jsonl")
        cases = [(row.get("project", "global"), [row["text"]]) for row in rows]
        deck, case_of = store(scratch / "global", cases)
        for project in {row["project"] for row in rows if "project" in row}:
            name_scope(deck, project, project)
        score_detectors(deck, case_of, [row.get("label") for row in rows], "leak")


def real_notes(path, scratch):
    notes = read(path)
    by_scope = {}
    for note in notes:
        by_scope.setdefault(note["scope"], []).append(note["text"])
    deck, _ = store(scratch / "notes", by_scope.items())
    findings = scan_all(deck, None, kinds=ALARMS).open
    for finding in findings:
        print(finding.label, *(item["text"] for item in finding.to_json()["evidence"]), sep="\n  ")
    print(f"{len(findings)} findings in {len(notes):,} notes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--notes", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MEMDECK_DATA_DIR"] = folder
        if options.notes:
            real_notes(options.notes, Path(folder))
        else:
            labelled_set(options.folder, Path(folder))
