"""The job that learns facts from an episode.

The model first predicts the episode from its title and what is known. It then compares that with
what was said, and proposes changes to the facts. Those pass the write gate's checks.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from memdeck_core.capture.candidate import Candidate, FactSource, Origin
from memdeck_core.capture.facts import FactRevision
from memdeck_core.capture.quarantine import quarantine_fact
from memdeck_core.capture.screening import faults_of
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.model import Fact, messages_of
from memdeck_core.episodes.prompts import FactAction
from memdeck_core.episodes.retrieval import find_facts, valid_facts
from memdeck_core.episodes.tables import are_unchanged, embedding_columns, rows_where, set_column
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.recovery import recover
from memdeck_core.journal.row_versions import assign
from memdeck_core.models.chat import Chat
from memdeck_core.search.query import embed_query
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted

_FACTS_SHOWN = 10
_GUIDELINES_SHOWN_FIRST = 3
_ACTIONS_PER_MESSAGE = 3
_MOST_ACTIONS = 16
_STRONGEST_FIRST = ("update", "invalidate", "reinforce", "new")
_ACTOR = "worker"


def learn(deck: Deck, chat: Chat, episode_id: str) -> None:
    """Revise the conversation's facts by one episode, unless that has been done."""
    episode = _unlearned_episode(deck, episode_id)
    if episode is None:
        return
    known = _related_facts(deck, episode)
    actions = _ask_for_actions(chat, episode, known)
    texts = list({action.fact.strip() for action in actions} - {""})
    embeddings = dict(zip(texts, embedding_columns(deck, texts), strict=True))
    shown_facts = [{"id": fact.id, "text": fact.text} for fact in known]
    with deck.store.writing():
        if not are_unchanged(deck, EPISODES, [episode]):
            return
        if not are_unchanged(deck, FACTS, shown_facts) or not _unlearned_episode(deck, episode_id):
            return
        recover(deck)  # A correction that a crash cut short is not made a second time.
        _save(deck, episode, _revise(deck, episode, actions, embeddings))
        # After a crash here the job runs again, and what it had learned counts as a repeat.
        set_column(deck, EPISODES, [episode_id], "consolidatedAt", deck.now())


def _unlearned_episode(deck: Deck, episode_id: str) -> Row | None:
    rows = rows_where(deck, EPISODES, id=episode_id).to_pylist()
    return next((row for row in rows if row["consolidatedAt"] is None), None)


def _related_facts(deck: Deck, episode: Row) -> list[Fact]:
    """Return the facts to show the model: the best matches, filled up with the newest.

    The newest are there because a correction need share no word with the fact that it corrects.
    """
    filters = {"conversation": episode["conversation"], "scope": episode["scope"]}
    valid = valid_facts(rows_where(deck, FACTS, **filters))
    if not valid.num_rows:
        return []
    hits = find_facts(deck, embed_query(deck, episode["text"]), _FACTS_SHOWN, None, **filters)
    newest = valid.sort_by([("validAt", "descending")])[:_FACTS_SHOWN].to_pylist()
    candidates = [hit.item for hit in hits] + [Fact.from_row(row) for row in newest]
    facts = list(dict.fromkeys(candidates))[:_FACTS_SHOWN]
    guidelines = [fact for fact in facts if fact.category == "guideline"]
    return list(dict.fromkeys(guidelines[:_GUIDELINES_SHOWN_FIRST] + facts))


def _ask_for_actions(chat: Chat, episode: Row, known: list[Fact]) -> list[FactAction]:
    """Ask what should change. With nothing known there is nothing to predict from."""
    facts = [{"id": fact.id, "category": fact.category, "fact": fact.text} for fact in known]
    data = {
        "title": episode["title"],
        "known_facts": prompts.first_within(chat.context_tokens // 4, facts),
    }
    if known:
        data["prediction"] = chat.ask(prompts.PREDICT, data, prompts.Prediction).value.prediction
    data["summary"] = episode["text"]
    most_actions = min(_ACTIONS_PER_MESSAGE * len(episode["contents"]), _MOST_ACTIONS)
    shape = prompts.at_most(most_actions, prompts.Calibration)

    def ask(messages: prompts.PromptMessages) -> list[FactAction]:
        part = {**data, "messages": messages}
        return chat.ask(prompts.CALIBRATE, part, shape, max_tokens=2048).value.actions

    answers = prompts.ask_in_parts(chat, messages_of(episode), ask)
    # Of two corrections of one fact the first is taken, so the latest part goes first.
    return [action for actions in reversed(answers) for action in actions]


def _revise(
    deck: Deck, episode: Row, actions: Sequence[FactAction], embeddings: Mapping[str, Row]
) -> FactRevision:
    """Apply the actions to a draft of the facts, and quarantine those that fail the checks."""
    revision = FactRevision(deck, episode["conversation"], episode["scope"])
    for action in _one_for_each_target(actions, set(revision.active)):
        replaces = action.target_fact_id if action.kind == "update" else None
        source = FactSource(episode["conversation"], (episode["id"],), episode["endAt"], replaces)
        candidate = _as_candidate(action, episode["scope"], source)
        faults = faults_of(deck.settings, candidate)
        target = revision.active.get(action.target_fact_id or "")
        if faults:
            if candidate.text:
                quarantine_fact(deck, candidate, faults)
        elif candidate.text:
            # That a model calls two texts the same does not merge them: only `state` decides.
            columns = embeddings[candidate.text]
            revision.state(candidate.text, source, category=action.category, **columns)
        elif target and action.kind == "invalidate":
            revision.end(target, source.when)
        elif target and action.kind == "reinforce":
            revision.reinforce(target, source.sources, source.when)
    return revision


def _one_for_each_target(
    actions: Sequence[FactAction], known_ids: Collection[str]
) -> Iterator[FactAction]:
    """Yield the strongest action on each known fact. An update of an unknown fact is a new one."""
    targeted = set()
    for action in sorted(actions, key=lambda action: _STRONGEST_FIRST.index(action.kind)):
        if action.kind == "new" or action.target_fact_id not in known_ids:
            if action.kind in ("new", "update"):
                yield action.model_copy(update={"kind": "new", "target_fact_id": None})
        elif action.target_fact_id not in targeted:
            targeted.add(action.target_fact_id)
            yield action


def _as_candidate(action: FactAction, scope: str, source: FactSource) -> Candidate:
    confidence = action.confidence
    if confidence is not None:
        confidence = min(max(confidence, 0), 1) if math.isfinite(confidence) else 0
    return Candidate(
        text="" if action.kind == "invalidate" else action.fact.strip(),
        scope=scope,
        origin=Origin.ASSISTANT,
        source="episode",
        confidence=confidence,
        category=action.category,
        learned=source,
    )


def _save(deck: Deck, episode: Row, revision: FactRevision) -> None:
    """Save the draft. Ending a fact is an action that can be undone, and the rest only adds."""
    corrections = revision.corrections()
    if corrections:
        changes = revision.changes(corrections)
        ended = [change for change in changes if change.change == "invalidate"]
        plan = Plan(
            kind="correct",
            title=f"Correct {counted(len(ended), 'fact')}, from episode {episode['id'][:8]}",
            changes=changes,
            operation=RowChanges(revision.steps(corrections)),
        )
        apply(Deck(deck.settings, clock=deck.now, actor=_ACTOR, store=deck.store), plan)
    table = deck.store.table(FACTS)
    table.append([fact for id_, fact in revision.added.items() if id_ not in corrections])
    reinforced = revision.updates(revision.changed.keys() - corrections)
    if reinforced:
        table.rewrite(reinforced, lambda rows: assign(rows, "id", reinforced))
