"""The job that learns facts from an episode: predict it from what is known, then compare."""

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.model import Fact, messages_of
from memdeck_core.episodes.retrieval import find_facts, holding
from memdeck_core.episodes.revising import revise_facts
from memdeck_core.episodes.rows import rows_where, unchanged
from memdeck_core.episodes.vectors import embedding_columns
from memdeck_core.models.chat import Chat
from memdeck_core.search.query import embed_query
from memdeck_core.store.arrow import with_column
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.spec import Row

_FACTS_SHOWN = 10
_GUIDELINES_FIRST = 3
_ACTIONS_A_MESSAGE = 3
_MOST_ACTIONS = 16


def learn(deck: Deck, chat: Chat, episode_id: str) -> None:
    if (episode := _unlearned(deck, episode_id)) is None:
        return
    known = _related_facts(deck, episode)
    actions = _ask(chat, episode, known)
    texts = list({action.fact.strip() for action in actions} - {""})
    embeddings = dict(zip(texts, embedding_columns(deck, texts), strict=True))
    shown_facts = [{"id": fact.id, "text": fact.text} for fact in known]
    with deck.store.writing():
        is_current = unchanged(deck, EPISODES, [episode]) and unchanged(deck, FACTS, shown_facts)
        if is_current and _unlearned(deck, episode_id):
            revise_facts(deck, episode, actions, embeddings)
            # Cut short here, the job runs again, and what it had learned counts as a repeat.
            deck.store.table(EPISODES).rewrite(
                [episode_id],
                lambda rows: with_column(rows, "consolidatedAt", pa.repeat(deck.now(), len(rows))),
            )


def _unlearned(deck: Deck, episode_id: str) -> Row | None:
    rows = rows_where(deck, EPISODES, id=episode_id).to_pylist()
    return next((row for row in rows if row["consolidatedAt"] is None), None)


def _related_facts(deck: Deck, episode: Row) -> list[Fact]:
    """The best matches, filled up with the newest: a correction need share no word with a fact."""
    place = {"conversation": episode["conversation"], "scope": episode["scope"]}
    active = holding(rows_where(deck, FACTS, **place))
    if not active.num_rows:
        return []
    found = find_facts(deck, embed_query(deck, episode["text"]), _FACTS_SHOWN, None, **place)
    newest = active.sort_by([("validAt", "descending")])[:_FACTS_SHOWN].to_pylist()
    both = dict.fromkeys([*(hit.item for hit in found), *map(Fact.of, newest)])
    facts = list(both)[:_FACTS_SHOWN]
    guidelines = [fact for fact in facts if fact.category == "guideline"][:_GUIDELINES_FIRST]
    return list(dict.fromkeys([*guidelines, *facts]))


def _ask(chat: Chat, episode: Row, known: list[Fact]) -> list[prompts.Action]:
    """With nothing known there is nothing to predict from, and one call does."""
    facts = [{"id": fact.id, "category": fact.category, "fact": fact.text} for fact in known]
    facts = prompts.first_within(chat.context_tokens // 4, facts)
    data = {"title": episode["title"], "known_facts": facts}
    if known:
        prediction = chat.ask(prompts.PREDICT, data, prompts.Prediction).value.prediction
        data |= {"prediction": prediction}
    data |= {"summary": episode["text"]}
    most = min(_ACTIONS_A_MESSAGE * len(episode["contents"]), _MOST_ACTIONS)
    shape = prompts.at_most(most, prompts.Calibration)

    def ask(messages: prompts.Shown) -> list[prompts.Action]:
        part = {**data, "messages": messages}
        return chat.ask(prompts.CALIBRATE, part, shape, max_tokens=2048).value.actions

    answers = list(prompts.ask_in_parts(chat, messages_of(episode), ask))
    # Of two corrections of one fact the first is taken, so the latest part goes first.
    return [action for actions in reversed(answers) for action in actions]
