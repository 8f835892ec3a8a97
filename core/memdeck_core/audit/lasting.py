"""Which skipped replies are likeliest to hold lasting knowledge.

It is a heuristic over the wording, in English and Chinese. It orders a list and decides nothing.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.audit.judgements import operator_labels
from memdeck_core.audit.model import Kind, Label
from memdeck_core.audit.skips import skip_rows, stored_skips
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in

_HEAD = 2000
_SUBSTANTIAL = 240
"""Bytes, in which a Chinese sentence and its English translation are about as long."""
_LENGTH_WEIGHT = 2.0

# Each cue: its name, its weight, and a pattern in the syntax of Arrow's RE2.
_CUES = (
    (
        "a rule",
        1.5,
        r"(?i)\b(must|never|always|only|cannot|can't|do not|don't|ha(s|ve) to|needs?|requires?"
        r"|should|avoid|by default|convention|policy)\b"
        r"|必須|必须|不能|不要|不可|一律|只能|需要|務必|务必|預設|默认",
    ),
    (
        "a reason",
        1.5,
        r"(?i)\b(because|since|so|otherwise|unless|caused?|causes|due to|therefore|which means"
        r"|turns out)\b|因為|因为|所以|否則|否则|導致|导致|原因|由於|由于",
    ),
    (
        "a choice",
        1.0,
        r"(?i)\b(decided?|chose|prefers?|instead|rather than|switched|from now on|agreed|we use)\b"
        r"|決定|决定|改用|改為|改为|而不是|偏好|採用|采用",
    ),
    (
        "a name in the code",
        1.0,
        r"`[^`\n]+`|\w_\w|[a-z][A-Z][a-z]|\w/\w|\s/\w|\w\.[a-z]{2,4}\b|\s--?[a-z]",
    ),
    ("a figure", 0.5, r"\d"),
    ("a question", -2.0, r"[?？]\s*$"),
    (
        "work under way",
        -1.0,
        r"(?i)\b(let me|i'll|i will|i am going|i'm going|for now|right now|so far|one moment)\b"
        r"|我來|我来|我先|正在|稍等",
    ),
    (
        "an acknowledgement",
        -1.0,
        r"(?i)^\W*(ok|okay|sure|thanks|thank you|got it|noted|saved|understood|you're welcome)\b"
        r"|^(好的|收到|了解|不客[氣气])",
    ),
)


def ranked_skips(deck: Deck, scope: str | None = None, since: int | None = None) -> pa.Table:
    """`skip_rows`, likeliest first, with `score`, `cues`, the operator's `label`, and `stored`.

    What the operator knows outranks the heuristic: a skip labelled as missed comes first until
    it is stored, and one that is stored or rightly skipped goes last.
    """
    rows = skip_rows(deck, scope, since)
    scores, cues = score_texts(rows["text"])
    given = {j.event_id: j.label for j in operator_labels(deck, scope) if j.kind is Kind.SKIP}
    labels = pa.array(given.values(), pa.string()).take(
        pc.index_in(rows["id"], pa.array(given, pa.string()))
    )
    stored = is_in(rows["id"], stored_skips(deck))
    settled = np.asarray(pc.or_(stored, is_in(labels, [Label.RIGHTLY_SKIPPED])))
    missed = np.asarray(is_in(labels, [Label.MISSED]))
    for name, column in {"score": scores, "cues": cues, "label": labels, "stored": stored}.items():
        rows = rows.append_column(name, column)
    return rows.take(np.lexsort((-scores.to_numpy(), ~missed, settled)))


def score_texts(texts: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """A score for each text, and the names of the cues that speak for it."""
    heads = pc.utf8_slice_codeunits(texts, 0, _HEAD)
    scores = _LENGTH_WEIGHT * np.minimum(1.0, np.asarray(pc.binary_length(heads)) / _SUBSTANTIAL)
    names = pa.repeat("", len(texts))
    for name, weight, pattern in _CUES:
        found = pc.match_substring_regex(heads, pattern).combine_chunks()
        scores = scores + weight * found.to_numpy(zero_copy_only=False)
        if weight > 0:
            names = pc.if_else(found, pc.binary_join_element_wise(names, name, ", "), names)
    return pa.array(scores.round(2), pa.float64()), pc.utf8_ltrim(names, ", ")
