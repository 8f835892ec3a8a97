"""Applying a model's actions to the facts, through the write gate's checks."""

import math
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence

from memdeck_core.capture.candidate import Candidate, Origin
from memdeck_core.capture.quarantine import already_held, quarantine_row
from memdeck_core.capture.screening import faults_of
from memdeck_core.deck import Deck
from memdeck_core.episodes.prompts import Action
from memdeck_core.episodes.retrieval import holding
from memdeck_core.episodes.rows import matching
from memdeck_core.search.terms import query_terms
from memdeck_core.store.arrow import as_table, is_in
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.episodes import FACTS
from memdeck_core.store.tables.quarantine import QUARANTINE
from memdeck_core.text.sameness import says_the_same

_STRONGEST_FIRST = ("update", "invalidate", "reinforce", "new")
_WORD = re.compile(r"\w(?:[\w./@+#-]*[\w+#])?")
_KEYWORDS = 5
_LONGEST_KEYWORD = 40


def revise_facts(
    deck: Deck, episode: Row, actions: Sequence[Action], embeddings: Mapping[str, Row]
) -> None:
    """In one commit. Call it under the lease. `embeddings` has the columns for each new text."""
    snapshot = deck.store.snapshot(FACTS)
    own = matching(snapshot.read(), conversation=episode["conversation"], scope=episode["scope"])
    revision = _Revision(deck, episode, holding(own).to_pylist(), embeddings)
    for action in _one_for_each_target(actions, set(revision.active)):
        revision.take(action)
    deck.store.table(QUARANTINE).append(list(revision.held.values()))
    table, changed = deck.store.table(FACTS), revision.changed
    stored = own["id"].filter(is_in(own["id"], changed)).to_pylist()
    new = [row for id_, row in changed.items() if id_ not in stored]
    if stored:
        table.rewrite(
            stored,
            lambda rows: as_table(
                FACTS, [*({**r, **changed[r["id"]]} for r in rows.to_pylist()), *new]
            ),
        )
    else:
        table.append(new)


def _one_for_each_target(actions: Sequence[Action], known: set[str]) -> Iterator[Action]:
    taken = set()
    for action in sorted(actions, key=lambda action: _STRONGEST_FIRST.index(action.kind)):
        if action.kind == "new" or action.target_fact_id not in known:
            if action.kind in ("new", "update"):
                yield action.model_copy(update={"kind": "new", "target_fact_id": None})
        elif action.target_fact_id not in taken:
            taken.add(action.target_fact_id)
            yield action


class _Revision:
    def __init__(
        self, deck: Deck, episode: Row, active: list[Row], embeddings: Mapping[str, Row]
    ) -> None:
        self._deck, self._episode, self._embeddings = deck, episode, embeddings
        self._when = episode["endAt"]
        self.active = {row["id"]: row for row in active}
        self.changed: dict[str, Row] = {}
        self.held: dict[str, Row] = {}

    def take(self, action: Action) -> None:
        target = self.active.get(action.target_fact_id or "")
        text = "" if action.kind == "invalidate" else action.fact.strip()
        if not self._passes_the_gate(action, text):
            return
        if target and action.kind == "invalidate":
            self._end(target)
        elif target and (
            says_the_same(text, target["text"]) if text else action.kind == "reinforce"
        ):
            self._reinforce(target)
        elif text:
            # That a model calls two texts the same does not merge them: only the rule does.
            self._state(text, action.category, target if action.kind == "update" else None)

    def _passes_the_gate(self, action: Action, text: str) -> bool:
        stated = action.confidence
        candidate = Candidate(
            text=text,
            scope=self._episode["scope"],
            origin=Origin.ASSISTANT,
            source="episode",
            confidence=stated and (min(max(stated, 0), 1) if math.isfinite(stated) else 0),
            session=self._episode["conversation"],
            turn=self._episode["id"],
            kind="fact",
        )
        faults = faults_of(self._deck.settings, candidate)
        if faults and text and not already_held(self._deck, candidate):
            self.held[text] = quarantine_row(self._deck, str(uuid.uuid4()), candidate, faults)
        return not faults

    def _state(self, text: str, category: str, replaced: Row | None) -> None:
        if replaced and replaced["validAt"] > self._when:
            # An old conversation that is read late gives history, and corrects nothing newer.
            self._new(text, category)["invalidAt"] = replaced["validAt"]
            return
        fact = next((f for f in self.active.values() if says_the_same(text, f["text"])), None)
        fact = fact or self._new(text, category)
        self.active[fact["id"]] = fact
        self._reinforce(fact)
        if replaced:
            self._end(replaced)
            fact["replaces"] = [*fact["replaces"], replaced["id"]]

    def _new(self, text: str, category: str) -> Row:
        id_ = str(uuid.uuid4())
        self.changed[id_] = {
            "id": id_,
            "conversation": self._episode["conversation"],
            "scope": self._episode["scope"],
            "category": category,
            "text": text,
            "keywords": _keywords(text),
            "sources": [self._episode["id"]],
            "replaces": [],
            "validAt": self._when,
            **self._embeddings[text],
        }
        return self.changed[id_]

    def _reinforce(self, fact: Row) -> None:
        fact["sources"] = list(dict.fromkeys([*fact["sources"], self._episode["id"]]))
        fact["validAt"] = min(fact["validAt"], self._when)
        self.changed[fact["id"]] = fact

    def _end(self, fact: Row) -> None:
        if fact["validAt"] <= self._when:
            fact["invalidAt"] = self._when
            self.changed[fact["id"]] = self.active.pop(fact["id"])


def _keywords(text: str) -> list[str]:
    """Names and numbers first, then the longest words. Function words are left out."""
    telling = set(query_terms(text))
    words = [w for w in dict.fromkeys(_WORD.findall(text)) if len(w) <= _LONGEST_KEYWORD]
    kept = [word for word in words if telling.intersection(query_terms(word))]
    kept.sort(key=lambda word: (word.islower() or text.startswith(word), -len(word)))
    return kept[:_KEYWORDS]
