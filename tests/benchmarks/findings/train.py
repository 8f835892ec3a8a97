"""Train the classifiers on the texts in `training/`, and write their weights.

    pip install scikit-learn && python -m tests.benchmarks.findings.train

Run it after any change to the features or the word lists. The texts are model-written and
model-labelled, one on a line. Add none from a set that measures the detectors.
"""

import json
from collections import Counter
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from memdeck_core.text import weights
from memdeck_core.text.claims.comparing import compare_texts
from memdeck_core.text.cues import text_features
from memdeck_core.text.injection import as_a_model_reads_it, injection_features
from memdeck_core.text.weights import BIAS, CONTRADICTION, INJECTION, JUNK, SAME

TEXT_PENALTY = 0.2
PAIR_PENALTY = 1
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
    """Return the weights of a logistic regression, without those that are rare or tiny."""
    counts = Counter(name for row in rows for name in row)
    common = [{name: row[name] for name in row if counts[name] > 1} for row in rows]
    vectorizer = DictVectorizer()
    model = LogisticRegression(C=1 / penalty, max_iter=1000)
    model.fit(vectorizer.fit_transform(common), answers)
    fitted = dict(zip(vectorizer.feature_names_, model.coef_[0].round(2).tolist(), strict=True))
    kept = {name: weight for name, weight in fitted.items() if abs(weight) >= SMALLEST_WEIGHT}
    return {BIAS: round(model.intercept_[0], 2), **kept}


def text_classifiers():
    for classifier, others, prepare, read in (
        (INJECTION, ("good", "junk"), as_a_model_reads_it, injection_features),
        (JUNK, ("good",), str.strip, text_features),
    ):
        labelled = examples(classifier.name, *others)
        texts = [prepare(text) for text, _ in labelled]
        answers = [label == classifier.name for _, label in labelled]
        rows = [read(text) for text in texts]
        yield classifier.name, fit(rows, answers, TEXT_PENALTY)


def pair_classifiers():
    pairs = examples("same", "contradiction", "compatible")
    compared = [(compare_texts(*line.split(" | ")), label) for line, label in pairs]
    for classifier in (SAME, CONTRADICTION):
        asked = [
            (each, label) for each, label in compared if each and each.classifier is classifier
        ]
        comparisons = [each for each, _ in asked]
        answers = [label == classifier.name for _, label in asked]
        yield classifier.name, fit([each.features for each in comparisons], answers, PAIR_PENALTY)


def main():
    trained = dict([*text_classifiers(), *pair_classifiers()])
    lines = [
        f"{json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}"
        for name, each in trained.items()
    ]
    content = "{\n" + ",\n".join(lines) + "\n}\n"
    Path(weights.__file__).with_suffix(".json").write_text(content, "utf-8")


if __name__ == "__main__":
    main()
