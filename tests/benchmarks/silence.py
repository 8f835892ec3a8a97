"""How often search marks nothing relevant when it should, and the right memory when there is one.

    python -m tests.benchmarks.silence [--split tune] [--size N] [--vectors FILE]

FILE is an .npz with the arrays `texts` and `vectors` of another embedder, for all the notes and
questions. Without it the built-in MiniLM embeds them. The sets are model-written and -labelled.
"""

import argparse
import csv
import random
import tempfile
from pathlib import Path

import numpy as np

from memdeck_core import search
from memdeck_core.search.query import Query
from tests.benchmarks.search_sets import Collection, Note, Question
from tests.support.stores import SCOPE, make_deck
from tests.support.vectors import deck_with_vectors

SETS = Path(__file__).with_name("notes")
INJECTED = 3


def read(name):
    with (SETS / f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def projects(split):
    """A line has a note, a question that nothing answers, or a question with its note."""
    collections = {}
    for line in read(f"projects-{split}"):
        project = collections.setdefault(line["project"], Collection(line["project"], [], []))
        note = line["note"]
        if note:
            project.notes.append(Note(note, note, 0))
        if line["question"]:
            project.questions.append(Question(line["question"], (note,) if note else ()))
    return list(collections.values())


def cut_into_stores(project, size):
    """Share the notes out among small stores. Each is also asked all the unanswerable questions."""
    notes = random.Random(0).sample(project.notes, len(project.notes))
    for start in range(0, len(notes) - size + 1, size):
        kept = notes[start : start + size]
        ids = {note.id for note in kept}
        questions = [each for each in project.questions if ids.issuperset(each.expected)]
        yield Collection(f"{project.name}-{start}", kept, questions)


def measure(collections, folder, embed, model):
    """Return each question's outcome under the name of the figure to which it belongs."""
    outcomes = {"silent": [], "right": [], "right in first three": [], "injected": []}
    for collection in collections:
        texts = [note.text for note in collection.notes]
        deck = deck_with_vectors(folder / collection.name, texts, embed(texts), model)
        note_ids = {note.text: note.id for note in collection.notes}
        vectors = embed([question.text for question in collection.questions])
        for question, vector in zip(collection.questions, vectors, strict=True):
            hits = search.search_memories(deck, Query(question.text, vector, model), SCOPE).hits
            marked = [note_ids[hit.memory.text] for hit in hits if hit.relevant]
            if question.expected:
                expected = set(question.expected)
                outcomes["right"].append(not expected.isdisjoint(marked))
                outcomes["right in first three"].append(not expected.isdisjoint(marked[:INJECTED]))
                outcomes["injected"].append(len(marked[:INJECTED]))
            else:
                outcomes["silent"].append(not marked)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("tune", "test"), default="test")
    parser.add_argument("--size", type=int, help="cuts each project into stores of this size")
    parser.add_argument("--vectors", type=Path)
    args = parser.parse_args()
    prompts = read(f"steering-{args.split}")
    for label, kind in (("yes", "steering prompts"), ("no", "short real prompts")):
        taken = [search.only_steers(line["prompt"]) for line in prompts if line["steers"] == label]
        print(f"Taken for steering: {sum(taken)} of {len(taken)} {kind}")

    collections = projects(args.split)
    if args.size:
        collections = [store for each in collections for store in cut_into_stores(each, args.size)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if args.vectors:
            saved = np.load(args.vectors)
            by_text = dict(zip(saved["texts"], saved["vectors"], strict=True))
            outcomes = measure(
                collections, folder, lambda texts: [by_text[t] for t in texts], args.vectors.stem
            )
        else:
            embedder = make_deck(folder / "none", embedder="local").embedder()
            outcomes = measure(collections, folder, embedder.embed, embedder.model)
    for name, values in outcomes.items():
        print(f"{name}: {sum(values)} in {len(values)} questions ({np.mean(values):.2f})")


if __name__ == "__main__":
    main()
