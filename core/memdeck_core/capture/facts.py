"""Working out what new statements do to a conversation's facts. Nothing here writes."""

import re
import uuid
from collections.abc import Sequence

import pyarrow.compute as pc

from memdeck_core.capture.candidate import Learned
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Change
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import FACTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.sameness import says_the_same
from memdeck_core.text.words import query_terms

_WORD = re.compile(r"\w(?:[\w./@+#-]*[\w+#])?")
_KEYWORDS = 5
_LONGEST_KEYWORD = 40
_REVISABLE = ("sources", "replaces", "validAt", "invalidAt")


class Revision:
    """A draft of the facts of one conversation in one scope."""

    def __init__(self, deck: Deck, conversation: str, scope: str) -> None:
        self._place = {"conversation": conversation, "scope": scope}
        rows = deck.store.snapshot(FACTS).read()
        here = pc.and_(is_in(rows["conversation"], [conversation]), is_in(rows["scope"], [scope]))
        holding = rows.filter(pc.and_(here, pc.is_null(rows["invalidAt"]))).to_pylist()
        self.active = {row["id"]: row for row in holding}
        self.added: dict[str, Row] = {}
        self.changed: dict[str, Row] = {}
        """Of those that are stored."""

    def state(self, text: str, learned: Learned, **columns: object) -> None:
        """Add a fact with these columns, or reinforce the one that provably says the same."""
        sources, when = learned.sources, learned.when
        replaced = self.active.get(learned.replaces or "")
        if replaced and says_the_same(text, replaced["text"]):
            self.reinforce(replaced, sources, when)
        elif replaced and replaced["validAt"] > when:
            # An old conversation that is read late gives history, and corrects nothing newer.
            self._add(text, sources, when, {**columns, "invalidAt": replaced["validAt"]})
        else:
            fact = next((f for f in self.active.values() if says_the_same(text, f["text"])), None)
            fact = fact or self._add(text, sources, when, columns)
            self.active[fact["id"]] = fact
            self.reinforce(fact, sources, when)
            if replaced:
                self.end(replaced, when)
                fact["replaces"] = list(dict.fromkeys([*fact["replaces"], replaced["id"]]))

    def reinforce(self, fact: Row, sources: Sequence[str], when: int) -> None:
        fact["sources"] = list(dict.fromkeys([*fact["sources"], *sources]))
        fact["validAt"] = min(fact["validAt"], when)
        self._note(fact)

    def end(self, fact: Row, when: int) -> None:
        if fact["validAt"] <= when:
            fact["invalidAt"] = when
            self._note(self.active.pop(fact["id"]))

    def corrections(self) -> set[str]:
        """The stored facts that end, and those that take their place."""
        ended = {id_ for id_, fact in self.changed.items() if fact["invalidAt"] is not None}
        touched = (*self.added.values(), *self.changed.values())
        return ended | {fact["id"] for fact in touched if ended.intersection(fact["replaces"])}

    def steps(self, ids: set[str]) -> list[Step]:
        """For the facts among `ids`. Cut short between the two, both wordings hold, not neither."""
        added = [fact for id_, fact in self.added.items() if id_ in ids]
        values = {id_: revised(fact) for id_, fact in self.changed.items() if id_ in ids}
        return [*[Insert(FACTS, added)] * bool(added), *[Update(FACTS, values)] * bool(values)]

    def changes(self, ids: set[str]) -> list[Change]:
        def verb(fact: Row) -> str:
            if fact["id"] in self.added:
                return "add"
            return "reinforce" if fact["invalidAt"] is None else "invalidate"

        touched = (*self.added.values(), *self.changed.values())
        return [Change(f["id"], verb(f), f["text"]) for f in touched if f["id"] in ids]

    def _add(self, text: str, sources: Sequence[str], when: int, columns: Row) -> Row:
        fact = {
            "id": str(uuid.uuid4()),
            **self._place,
            "text": text,
            "keywords": _keywords(text),
            "sources": list(sources),
            "replaces": [],
            "validAt": when,
            "invalidAt": None,
            **columns,
        }
        self.added[fact["id"]] = fact
        return fact

    def _note(self, fact: Row) -> None:
        if fact["id"] not in self.added:
            self.changed[fact["id"]] = fact


def revised(fact: Row) -> Row:
    """The columns of a stored fact that a revision can change."""
    return {name: fact[name] for name in _REVISABLE}


def _keywords(text: str) -> list[str]:
    """Names and numbers first, then the longest words. Function words are left out."""
    telling = set(query_terms(text))
    words = [w for w in dict.fromkeys(_WORD.findall(text)) if len(w) <= _LONGEST_KEYWORD]
    kept = [word for word in words if telling.intersection(query_terms(word))]
    kept.sort(key=lambda word: (word.islower() or text.startswith(word), -len(word)))
    return kept[:_KEYWORDS]
