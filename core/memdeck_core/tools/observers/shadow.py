"""Shadow mode's view of recalls."""

from memdeck_core.config.sections import Evals
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.tools.recalled import Recalled, RecallObserver


def _observe(deck: Deck, recalled: Recalled) -> None:
    settings = deck.settings.own(Evals)
    if settings.enabled and settings.shadow_enabled:
        _record(deck, recalled)


def _record(deck: Deck, recalled: Recalled) -> None:
    from memdeck_core.capture.kinds import with_categories
    from memdeck_core.evals.setups import Setup, answer
    from memdeck_core.evals.shadow import ObservedRecall, ShadowRecorder
    from memdeck_core.search.filters import Filters
    from memdeck_core.search.query import embed_query
    from memdeck_core.search.results import Hit
    from memdeck_core.tools.injection import SPARE_CANDIDATES, chosen

    question = recalled.question

    def again(setup: Setup) -> list[str]:
        """As a recall chooses, and among the memories that there were at the time."""
        kinds = with_categories(question.kinds)
        filters = Filters(kinds=kinds, labels=question.labels, until=recalled.timestamp)
        query, limit = embed_query(deck, question.query), question.limit + SPARE_CANDIDATES
        given = answer(deck, query, question.scope, setup, limit=limit, filters=filters)
        if given.failures:
            raise ModelError(" ".join(given.failures))
        find = deck.memories().find
        hits = [Hit(find(one.id), one.score, one.relevant, {}, None, 0) for one in given.returned]
        best, _ = chosen(deck, hits, question)
        return [hit.id for hit in best]

    observed = ObservedRecall(
        query=question.query,
        scope=question.scope,
        session=question.session,
        limit=question.limit,
        hits=recalled.hits,
        mode=recalled.mode,
        injected=not question.manual,
        event_id=recalled.event_id,
        timestamp=recalled.timestamp,
        duration_ms=recalled.duration_ms,
        again=again,
    )
    deck.shared(ShadowRecorder).record(observed)


SHADOW = RecallObserver(_observe)
