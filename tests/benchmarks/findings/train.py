"""Train the classifiers on the texts in `training/`, and write their weights.

    python -m tests.benchmarks.findings.train

Run it after any change to the features or the word lists. The texts are model-written and
model-labelled, one on a line. Add none from a set that measures the detectors.
"""

import json
from collections import Counter
from pathlib import Path

import numpy as np

from memdeck_core.library.opening import load_settings
from memdeck_core.models.classifiers import pair_features, vector_features
from memdeck_core.models.local import local_embedder
from memdeck_core.text import weights
from memdeck_core.text.claims.comparing import compare_texts
from memdeck_core.text.cues import text_features
from memdeck_core.text.injection import as_a_model_reads_it, injection_features
from memdeck_core.text.weights import BIAS, CONTRADICTION, INJECTION, JUNK, SAME, WITH_MODEL

TEXT_PENALTY = 0.2
PAIR_PENALTY = 0.7
SMALLEST_WEIGHT = 0.05


def examples(*labels):
    """Each line of these files, with the file's name as its label."""
    folder = Path(__file__).with_name("training")
    return [
        (line.replace("\\n", "\n"), label)
        for label in labels
        for line in (folder / f"{label}.txt").read_text("utf-8").splitlines()
    ]


def fit(rows, answers, penalty):
    """Logistic regression by Newton's method, in the dual, as features outnumber examples."""
    counts = Counter(name for row in rows for name in row)
    names = [BIAS, *sorted(counts)]
    column = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(rows), len(names)), np.float32)
    matrix[:, 0] = 1
    for cells, row in zip(matrix, rows, strict=True):
        cells[[column[name] for name in row]] = list(row.values())
    kernel = (matrix @ matrix.T).astype(float)
    dual = np.zeros(len(rows))
    for _ in range(10):
        scores = kernel @ dual
        predicted = 1 / (1 + np.exp(-scores))
        slope = predicted * (1 - predicted)
        system = slope[:, None] * kernel + penalty * np.eye(len(rows))
        dual = np.linalg.solve(system, slope * scores + np.array(answers) - predicted)
    fitted = dict(zip(names, (matrix.T @ dual).round(2).tolist(), strict=True))
    kept = [name for name in names[1:] if counts[name] > 1 and abs(fitted[name]) >= SMALLEST_WEIGHT]
    return {name: fitted[name] for name in (BIAS, *kept)}


def text_classifiers(model):
    for classifier, others, prepare, read in (
        (INJECTION, ("good", "junk"), as_a_model_reads_it, injection_features),
        (JUNK, ("good",), str.strip, text_features),
    ):
        labelled = examples(classifier.name, *others)
        texts = [prepare(text) for text, _ in labelled]
        answers = [label == classifier.name for _, label in labelled]
        rows = [read(text) for text in texts]
        yield classifier.name, fit(rows, answers, TEXT_PENALTY)
        vectors = vector_features(model, texts)
        rows = [row | vector for row, vector in zip(rows, vectors, strict=True)]
        yield WITH_MODEL[classifier].name, fit(rows, answers, TEXT_PENALTY)


def pair_classifiers(model):
    pairs = examples("same", "contradiction", "compatible")
    compared = [(compare_texts(*line.split(" | ")), label) for line, label in pairs]
    for classifier in (SAME, CONTRADICTION):
        asked = [
            (each, label) for each, label in compared if each and each.classifier is classifier
        ]
        comparisons = [each for each, _ in asked]
        answers = [label == classifier.name for _, label in asked]
        yield classifier.name, fit([each.features for each in comparisons], answers, PAIR_PENALTY)
        rows = pair_features(model, comparisons)
        yield WITH_MODEL[classifier].name, fit(rows, answers, PAIR_PENALTY)


def main(model):
    trained = dict([*text_classifiers(model), *pair_classifiers(model)])
    lines = [
        f"{json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}"
        for name, each in trained.items()
    ]
    content = "{\n" + ",\n".join(lines) + "\n}\n"
    Path(weights.__file__).with_suffix(".json").write_text(content, "utf-8")


if __name__ == "__main__":
    main(local_embedder(load_settings(), None, None))
