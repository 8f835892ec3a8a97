"""Working out what new statements do to a conversation's facts. Nothing here writes."""

import uuid
from collections.abc import Collection, Sequence

import pyarrow.compute as pc

from memdeck_core.capture.candidate import FactSource
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Change
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import FACTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.sameness import says_the_same
from memdeck_core.text.words import query_terms, whole_words

_MOST_KEYWORDS = 5
_LONGEST_KEYWORD = 40
_REVISABLE_COLUMNS = ("sources", "replaces", "validAt", "invalidAt")


class FactRevision:
    """A draft of the facts of one conversation in one scope."""

    def __init__(self, deck: Deck, conversation: str, scope: str) -> None:
        self._conversation = conversation
        self._scope = scope
        rows = deck.store.snapshot(FACTS).read()
        rows = rows.filter(is_in(rows["conversation"], [conversation]))
        rows = rows.filter(pc.and_(is_in(rows["scope"], [scope]), pc.is_null(rows["invalidAt"])))
        self.active: dict[str, Row] = {row["id"]: row for row in rows.to_pylist()}
        """The facts that hold, stored or new, by id."""
        self.added: dict[str, Row] = {}
        self.changed: dict[str, Row] = {}
        """The stored facts that the draft changes."""

    def state(self, text: str, source: FactSource, **columns: object) -> None:
        """Add a fact with these columns, or reinforce the one that provably says the same."""
        replaced = self.active.get(source.replaces or "")
        if replaced and says_the_same(text, replaced["text"]):
            self.reinforce(replaced, source.sources, source.when)
            return
        if replaced and replaced["validAt"] > source.when:
            # An old conversation that is read late gives history, and corrects nothing newer.
            self._add(text, source, {**columns, "invalidAt": replaced["validAt"]})
            return
        fact = self._find_same(text) or self._add(text, source, columns)
        self.active[fact["id"]] = fact
        self.reinforce(fact, source.sources, source.when)
        if replaced:
            self.end(replaced, source.when)
            fact["replaces"] = list(dict.fromkeys([*fact["replaces"], replaced["id"]]))

    def reinforce(self, fact: Row, episode_ids: Sequence[str], when: int) -> None:
        """Record that more episodes state the fact."""
        fact["sources"] = list(dict.fromkeys([*fact["sources"], *episode_ids]))
        fact["validAt"] = min(fact["validAt"], when)
        self._mark_changed(fact)

    def end(self, fact: Row, when: int) -> None:
        """Record that the fact stopped holding, unless it only began to hold later."""
        if fact["validAt"] <= when:
            fact["invalidAt"] = when
            self._mark_changed(self.active.pop(fact["id"]))

    def corrections(self) -> set[str]:
        """Return the ids of the stored facts that end, and of the facts that replace them."""
        ended = {id_ for id_, fact in self.changed.items() if fact["invalidAt"] is not None}
        touched = self.added | self.changed
        return ended | {id_ for id_, fact in touched.items() if ended & set(fact["replaces"])}

    def updates(self, ids: Collection[str]) -> dict[str, Row]:
        """Return the new values of the changed facts among `ids`."""
        return {
            id_: {column: fact[column] for column in _REVISABLE_COLUMNS}
            for id_, fact in self.changed.items()
            if id_ in ids
        }

    def steps(self, ids: Collection[str]) -> list[Step]:
        """Return the steps that save the facts among `ids`.

        New facts come first, so that a crash in between leaves both wordings and not neither.
        """
        steps: list[Step] = []
        added = [fact for id_, fact in self.added.items() if id_ in ids]
        if added:
            steps.append(Insert(FACTS, added))
        updates = self.updates(ids)
        if updates:
            steps.append(Update(FACTS, updates))
        return steps

    def changes(self, ids: Collection[str]) -> list[Change]:
        """Return the lines of a preview for the facts among `ids`."""
        changes = [Change(id_, "add", fact["text"]) for id_, fact in self.added.items()]
        for id_, fact in self.changed.items():
            verb = "reinforce" if fact["invalidAt"] is None else "invalidate"
            changes.append(Change(id_, verb, fact["text"]))
        return [change for change in changes if change.id in ids]

    def _find_same(self, text: str) -> Row | None:
        facts = self.active.values()
        return next((fact for fact in facts if says_the_same(text, fact["text"])), None)

    def _add(self, text: str, source: FactSource, columns: Row) -> Row:
        fact = {
            "id": str(uuid.uuid4()),
            "conversation": self._conversation,
            "scope": self._scope,
            "text": text,
            "keywords": _keywords(text),
            "sources": list(source.sources),
            "replaces": [],
            "validAt": source.when,
            "invalidAt": None,
            **columns,
        }
        self.added[fact["id"]] = fact
        return fact

    def _mark_changed(self, fact: Row) -> None:
        if fact["id"] not in self.added:
            self.changed[fact["id"]] = fact


def _keywords(text: str) -> list[str]:
    """Return a few of its words: names and numbers, then the longest, but no stop word."""
    content_terms = set(query_terms(text))
    keywords = [
        word
        for word in dict.fromkeys(whole_words(text))
        if len(word) <= _LONGEST_KEYWORD and content_terms.intersection(query_terms(word))
    ]

    def rank(word: str) -> tuple[bool, int]:
        is_ordinary = word.islower() or text.startswith(word)
        return is_ordinary, -len(word)

    return sorted(keywords, key=rank)[:_MOST_KEYWORDS]
