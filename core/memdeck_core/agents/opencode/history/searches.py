"""The searches that the model made itself, with the plugin's `memory_search` tool.

An event says only when a search happened and how much it found. The conversation has its query
and what it printed. Without the conversation, the usage stamps still tell the results.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memdeck_core.adapter.recalls import Call, Evidence, InjectedIds, Provenance, Purpose
from memdeck_core.adapter.transcripts import ToolCall, Transcript
from memdeck_core.agents.opencode.history.attribution import Attribution, form_pools
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.deck import Deck
from memdeck_core.recalls.calls import agent_transcripts, bare_call
from memdeck_core.recalls.timeline import MAX_STAMP_DELAY, TimelineEvent, load_timeline
from memdeck_core.text.jsontext import as_text

_ID_IN_OUTPUT = re.compile(r"^\d+\. \[([^\]\s]+)\]", re.MULTILINE)
_NOTHING_FOUND = InjectedIds((), Evidence.RECORDED, Provenance.EVENT, replayed=True)


def place_searches(events: Sequence[TimelineEvent], transcript: Transcript) -> Iterator[Call]:
    """Yield a call for each of a session's searches that its transcript shows."""
    for event, tool in _tool_calls(events, transcript).items():
        turn = transcript.turn_at(event.at)
        if turn is None:
            continue
        step = turn.step_at(event.at)
        yield replace(
            bare_call(event),
            searched_at=tool.started,
            turn=turn.number,
            step=step,
            purpose=Purpose.CHAT,
            query=as_text(tool.arguments.get("query")),
            reply=turn.reply(step + 1),
            turn_text=turn.reply(),
            query_source=Provenance.CONVERSATION,
            reply_source=Provenance.CONVERSATION,
        )


def printed_results(
    events: Sequence[TimelineEvent], transcript: Transcript
) -> dict[str, list[str]]:
    """Return the ids that a session's searches printed, by event id, where all can be read."""
    printed = {}
    for event, tool in _tool_calls(events, transcript).items():
        ids = _ID_IN_OUTPUT.findall(tool.output)
        if len(ids) == event.count:
            printed[event.id] = ids
    return printed


def search_results(deck: Deck, searches: Sequence[Call]) -> dict[str, InjectedIds]:
    """Return what these searches found, by event id."""
    timeline = load_timeline(deck)
    printed: dict[str, list[str]] = {}
    for session in {search.session_id for search in searches}:
        transcript = agent_transcripts(deck).transcript(session)
        if transcript:
            printed |= printed_results(timeline.searches_of(session), transcript)

    results = {}
    unknown = []
    for search in searches:
        if not search.count:
            results[search.event_id] = _NOTHING_FOUND
        elif search.event_id in printed:
            ids = tuple(printed[search.event_id])
            source = Provenance.CONVERSATION
            results[search.event_id] = InjectedIds(ids, Evidence.RECORDED, source, replayed=True)
        else:
            unknown.append(search)
    return results | _stamped_results(deck, unknown) if unknown else results


def _stamped_results(deck: Deck, searches: Sequence[Call]) -> dict[str, InjectedIds]:
    """Return the results that the stamps prove. With no query, there is no replay to guess by."""
    stamps = known_stamps(deck)
    wanted_ids = {search.event_id for search in searches}
    results = {}
    for burst in load_timeline(deck).bursts_around([search.timestamp for search in searches]):
        for pool in form_pools(burst, stamps.between(burst[0].at, burst[-1].at + MAX_STAMP_DELAY)):
            for event, found in Attribution(pool, {}).share_out({}).items():
                if event.id in wanted_ids and found.evidence.is_certain:
                    results[event.id] = found
    return results


def _tool_calls(
    events: Sequence[TimelineEvent], transcript: Transcript
) -> dict[TimelineEvent, ToolCall]:
    """Match a session's searches with its calls of the tool.

    A model can make several at once. An event then takes the first to end that found as many.
    """
    tools = [tool for message in transcript.messages for tool in message.tools]
    unmatched = [tool for tool in tools if tool.name == "memory_search"]
    unmatched.sort(key=lambda tool: tool.ended)
    matches = {}
    for event in events:
        running = [tool for tool in unmatched if tool.started <= event.at <= tool.ended]
        fitting = [
            tool for tool in running if len(_ID_IN_OUTPUT.findall(tool.output)) == event.count
        ]
        if running:
            matches[event] = (fitting or running)[0]
            unmatched.remove(matches[event])
    return matches
