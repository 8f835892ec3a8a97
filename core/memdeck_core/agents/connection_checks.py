"""The doctor's checks of the connected agents, and the to-do that offers connecting."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, CheckResult, FixPlanner, Harm, HealthLevel, Todo
from memdeck_core.adapter.connection import Client, Launch, MissCause
from memdeck_core.agents.connecting import CLIENTS, plan_connecting
from memdeck_core.agents.opencode.connection import OpenCodeClient
from memdeck_core.agents.opencode.files import PLUGIN_NAME, opencode_config
from memdeck_core.agents.opencode.switch import old_plugin_sources
from memdeck_core.clock import DAY, format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.progress import Progress
from memdeck_core.store.events import AUTOMATIC_RECALL, RECALL
from memdeck_core.store.tables.spec import DEFAULT_USER
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import compact

_DAYS_OF_MISSES = 7
_CAUSES = {
    MissCause.MISSING: "memdeck could not be started",
    MissCause.SLOW: "memdeck did not answer in time",
    MissCause.STOPPED: "memdeck had stopped",
    MissCause.FAILED: "memdeck answered with an error",
    MissCause.OLD_PLUGIN: f"a project's settings load {PLUGIN_NAME}",
}


def describe_connections(deck: Deck, progress: Progress) -> CheckResult:
    """Say which agents are connected, and when each last recalled."""
    lines = []
    clients = []
    for client, launch in _launches(deck):
        store = launch.store(deck.settings) if launch else None
        last_recall = _last_recall(deck, client)
        if store is None:
            lines.append(f"{client.title} is not connected.")
        elif store != deck.settings.store:
            lines.append(f"{client.title} is connected to another store, {store}.")
        elif last_recall is None:
            lines.append(f"{client.title} is connected, and has not recalled yet.")
        else:
            when = format_time(last_recall)
            lines.append(f"{client.title} is connected, and last recalled at {when}.")
        state = {"connected": launch is not None, "store": store, "last_recall": last_recall}
        clients.append({"client": client.name, **state})
    return CheckResult(" ".join(lines), data={"clients": clients}, is_info=True)


def check_turns(deck: Deck, progress: Progress) -> CheckResult:
    """Look for turns that go without memdeck: because it failed, or because it is not connected."""
    problems: list[Todo] = []
    for client, launch in _launches(deck):
        if launch is None:
            problems += _offer(deck, client)
        elif launch.store(deck.settings) == deck.settings.store:
            problems += _faults(client, launch)
            problems += _misses(deck, client)
    return CheckResult(f"No turn was missed in the last {_DAYS_OF_MISSES} days.", problems)


CONNECTION_CHECKS = (
    Check("connections", "Connected agents", 35, describe_connections, needs_store=False),
    Check("turns", "Recall through memdeck", 36, check_turns, needs_store=False),
)


def _launches(deck: Deck) -> Iterator[tuple[Client, Launch | None]]:
    """Yield each client with how it starts memdeck. One whose settings are unreadable cannot."""
    for kind in CLIENTS:
        client = kind(deck.settings.places)
        try:
            yield client, client.launch()
        except MemdeckError:
            yield client, None


def _last_recall(deck: Deck, client: Client) -> int | None:
    events = deck.events().within(kind=RECALL)
    by_client = pc.match_substring(events["metadataJson"], compact({"client": client.name})[1:-1])
    events = events.filter(pc.and_(by_client, pc.equal(events["source"], AUTOMATIC_RECALL)))
    return int(pc.max(events["timestamp"]).as_py()) if events.num_rows else None


def _connector(client: Client) -> FixPlanner:
    return lambda deck, progress: plan_connecting(deck, client)


def _offer(deck: Deck, client: Client) -> Iterator[Todo]:
    """Yield the offer to replace the plugin, if OpenCode is set up on this machine."""
    settings = deck.settings
    is_set_up = settings.agent_configured or opencode_config(settings.places).is_dir()
    if isinstance(client, OpenCodeClient) and is_set_up and deck.store.user == DEFAULT_USER:
        yield Todo(
            "OpenCode does not recall through memdeck. The plugin ranks worse, can write deleted "
            "memories back, crashes from about 700 memories, and does not load in OpenCode 2.",
            "`memdeck connect opencode` replaces it, on the same store.",
            HealthLevel.WATCH,
            kind="connect",
            headline="OpenCode does not recall through memdeck",
            harm=Harm.MISSED,
            fix=_connector(client),
            fix_title="Connect memdeck to OpenCode",
        )


def _faults(client: Client, launch: Launch) -> Iterator[Todo]:
    reconnect = Todo(
        f"{client.title} was connected by another version of memdeck.",
        f"Run `memdeck connect {client.name}` again.",
        HealthLevel.WATCH,
        kind=f"reconnect-{client.name}",
        headline=f"{client.title} needs connecting again",
        fix=_connector(client),
        fix_title=f"Connect memdeck to {client.title} again",
    )
    if not Path(launch.command[0]).exists():
        cause = f"{client.title} starts memdeck with {launch.command[0]}, which is gone."
        yield replace(reconnect, cause=cause, level=HealthLevel.WARNING, harm=Harm.BROKEN)
    elif client.is_outdated():
        yield reconnect
    sources = old_plugin_sources(client.places) if isinstance(client, OpenCodeClient) else []
    if sources:
        yield Todo(
            f"{sources[0]} loads {PLUGIN_NAME}, so memdeck stands aside in OpenCode 1.",
            "Take the plugin out there, and restart OpenCode.",
            HealthLevel.WATCH,
            kind="old-plugin",
            headline="The old plugin is still on",
            harm=Harm.MISSED,
        )


def _misses(deck: Deck, client: Client) -> Iterator[Todo]:
    """Yield the steps that were left out. That is a warning until a recall has worked again."""
    missed = client.missed_steps(deck.now() - _DAYS_OF_MISSES * DAY)
    if not missed:
        return
    steps = Counter(each.step for each in missed)
    counts = " and ".join(counted(count, step) for step, count in steps.items())
    latest = max(missed, key=lambda each: each.at)
    has_recovered = (_last_recall(deck, client) or 0) > latest.at
    yield Todo(
        f"{client.title} missed {counts} in the last {_DAYS_OF_MISSES} days, and went on without "
        f"memory. The last time, at {format_time(latest.at)}, {_CAUSES[latest.cause]}.",
        f"If it happens again, restart {client.title} and look in {deck.settings.places.log_file}.",
        HealthLevel.WATCH if has_recovered else HealthLevel.WARNING,
        kind=f"missed-{client.name}",
        headline=f"{client.title} went on without memory",
        harm=Harm.MISSED,
    )
