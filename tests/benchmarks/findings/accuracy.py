"""Precision and recall of the detectors, on model-labelled texts that no rule was tuned on.

    python -m tests.benchmarks.findings.accuracy

Change no rule to suit these files. When one has guided a change, write a new one.
"""

import json
import tempfile
from pathlib import Path

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan
from memdeck_core.journal.new_rows import embed_texts, new_memory
from memdeck_core.library.opening import load_settings
from memdeck_core.scopes.catalog import name_scope
from memdeck_core.store.tables.common import MEMORIES
from tests.support.credentials import filled


def read(name):
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


def store(folder, entries):
    """A deck with a memory for each (case, scope, text). Its id is the case and a number."""
    deck = Deck(load_settings(store=folder, embedder="local"))
    embedded = embed_texts(deck, [text for _, _, text in entries])
    assert not embedded.notes, embedded.notes
    rows = [
        new_memory(deck, text, scope, columns, {}) | {"id": f"{case}/{n}", "timestamp": n}
        for n, ((case, scope, text), columns) in enumerate(
            zip(entries, embedded.columns, strict=True)
        )
    ]
    deck.store.table(MEMORIES).append(rows)
    return deck


def cases_of(ids):
    return {int(id_.split("/")[0]) for id_ in ids}


def score(name, flagged, labels, wanted):
    true = {case for case, label in enumerate(labels) if label == wanted}
    hits = len(flagged & true)
    print(f"{name:14} precision {hits}/{len(flagged)}  recall {hits}/{len(true)}  of {len(labels)}")


def score_detectors(deck, labels, *kinds):
    findings = scan(deck)
    for kind in kinds:
        flagged = cases_of(id_ for f in findings if f.kind == kind for id_ in f.ids)
        score(kind, flagged, labels, kind)


def main(folder):
    texts = read("texts.jsonl")
    deck = store(folder / "texts", [(n, f"s{n}", filled(t["text"])) for n, t in enumerate(texts)])
    score_detectors(deck, [text["label"] for text in texts], "secret", "injection", "junk")

    pairs = read("pairs.jsonl")
    labels = [pair["label"] for pair in pairs]
    deck = store(folder / "pairs", [(n, f"s{n}", p[s]) for n, p in enumerate(pairs) for s in "ab"])
    score_detectors(deck, labels, "duplicate", "contradiction")
    merged = cases_of(change.id for change in plan_consolidate(deck, None).changes)
    score("merged unasked", merged, labels, "duplicate")

    rows = read("global.jsonl")
    entries = [(n, row.get("project", "global"), row["text"]) for n, row in enumerate(rows)]
    deck = store(folder / "global", entries)
    for project in {row["project"] for row in rows if "project" in row}:
        name_scope(deck, project, project)
    score_detectors(deck, [row["label"] for row in rows if "label" in row], "leak")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
