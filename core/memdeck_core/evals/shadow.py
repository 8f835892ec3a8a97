"""Shadow mode: a record of each recall, without its text, and of what a candidate would give."""

import hashlib
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from memdeck_core.config.sections import Evals
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.evals.fields import moment_of
from memdeck_core.evals.files import write_json
from memdeck_core.evals.formats import Candidate, Shadow
from memdeck_core.evals.layout import EvalStore
from memdeck_core.evals.setups import Setup, parse_setup
from memdeck_core.evals.shadow_files import expire_shadows
from memdeck_core.search.results import Hit, Mode

_NO_SESSION = "none"
_RECORDS_BETWEEN_EXPIRIES = 200


@dataclass(frozen=True, kw_only=True)
class Observed:
    query: str
    scope: str
    session: str
    limit: int
    hits: Sequence[Hit]
    mode: str
    injected: bool
    event_id: str | None
    timestamp: int
    duration_ms: float
    again: Callable[[Setup], list[str]]
    """The ids that the same recall gives under another setup."""


class ShadowRecorder:
    """Get it with `deck.shared(ShadowRecorder)`. The caller sees to it that it fails no recall."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._store = EvalStore.of(deck)
        self._written = count()

    def record(self, seen: Observed) -> None:
        session, digest = seen.session.strip() or _NO_SESSION, _sha256(seen.query)
        recorded_at = moment_of(seen.timestamp)
        # The same question twice in one millisecond is still two recalls.
        traces = (_sha256(f"{session}:{ms}:{digest}")[:16] for ms in count(seen.timestamp))
        paths = (self._store.shadow / recorded_at[:10] / f"{trace}.json" for trace in traces)
        path = next(path for path in paths if not path.exists())
        hybrid = seen.mode == Mode.HYBRID
        record = Shadow(
            schema_version=1,
            trace_id=path.stem,
            recorded_at=recorded_at,
            session_key=session,
            prompt_hash=digest,
            prompt_length=len(seen.query),
            retrieval_query_hash=digest,
            retrieval_query_length=len(seen.query),
            recall_mode="full",
            recall_result_limit=seen.limit,
            source="none" if not seen.hits else "hot_embedding" if hybrid else "cold_fallback",
            recalled_memory_count=len(seen.hits),
            injected=seen.injected and bool(seen.hits),
            context_chars=sum(len(hit.memory.text) for hit in seen.hits),
            memory_ids=[hit.id for hit in seen.hits],
            duration_ms=round(seen.duration_ms, 2),
            policy_version=Setup.present(self._deck).name,
            scope=seen.scope,
            event_id=seen.event_id,
            candidate=self._candidate(seen),
        )
        self._store.record_use(self._deck)
        write_json(path, record.to_json())
        if next(self._written) % _RECORDS_BETWEEN_EXPIRIES == 0:
            expire_shadows(self._deck, self._store)

    def _candidate(self, seen: Observed) -> Candidate | None:
        if not (words := self._deck.settings.own(Evals).shadow_candidate):
            return None
        began = time.perf_counter()
        try:
            ids = seen.again(parse_setup(self._deck, self._store, shlex.split(words)))
        except (MemdeckError, ValueError) as error:
            return Candidate(setup=words, error=str(error))
        spent = round(1000 * (time.perf_counter() - began), 2)
        return Candidate(setup=words, memory_ids=ids, duration_ms=spent)


def difference(record: Shadow) -> str | None:
    """How the candidate's recall differs from the live one. None if it does not, or had none."""
    if (candidate := record.candidate) is None:
        return None
    if candidate.error:
        return f"failed: {candidate.error}"
    live, other = record.memory_ids, candidate.memory_ids
    gained = [f"+{id_[:8]}" for id_ in other if id_ not in live]
    lost = [f"-{id_[:8]}" for id_ in live if id_ not in other]
    return " ".join(gained + lost) or (None if live == other else "another order")


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
