"""The fleet: several stores, judged side by side.

The stores are asked at the same time, so a slow or dead one holds up none of the others.
"""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import HealthLevel, Todo
from memdeck_core.adapter.finding import choose_store, find_stores
from memdeck_core.config.sections import FleetSettings
from memdeck_core.config.settings import Settings, absolute_location, settings_for
from memdeck_core.deck import Deck, without_embedder
from memdeck_core.errors import CancelledError, MemdeckError, NoStoreError, Problem
from memdeck_core.health.advice import command_for, step_json
from memdeck_core.health.index import damaged_tables
from memdeck_core.health.metrics import Metric, percent
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.verdict.assessment import (
    EVENTS,
    INJECTIONS,
    LABELS,
    REPLAY,
    SECRETS,
    TABLES,
    assess,
)

_PARTS = (LABELS, EVENTS, TABLES, SECRETS, INJECTIONS, REPLAY)
"""The other parts are slow on a large store, or are about this machine and not the store."""
_STORES_AT_ONCE = 8
_SECONDS_BETWEEN_REPORTS = 0.1
_RUN_THE_DOCTOR = "Run `memdeck doctor` on it if there should be some."


class StoreCondition(StrEnum):
    """The verdict on a store, worst first. The last four are the levels of a readable store."""

    UNAVAILABLE = "unavailable"
    DAMAGED = "damaged"
    WARNING = "warning"
    WATCH = "watch"
    NO_DATA = "no-data"
    HEALTHY = "healthy"

    @property
    def rank(self) -> int:
        """The condition's position, where 0 is the worst."""
        return list(StoreCondition).index(self)

    @property
    def level(self) -> HealthLevel:
        """How urgent the condition is. A store that cannot be read is a warning."""
        if self in (StoreCondition.UNAVAILABLE, StoreCondition.DAMAGED):
            return HealthLevel.WARNING
        return HealthLevel(self.value)

    @property
    def label(self) -> str:
        """The condition with a symbol, so that it can be read without colour."""
        return f"{self.level.symbol} {self.replace('-', ' ')}"


@dataclass(frozen=True)
class StoreStatus:
    """The health of one store. A store that could not be measured has only a problem."""

    store: str
    condition: StoreCondition
    problem: Problem
    """The first thing to know about the store. This may quote stored text."""
    memories: int | None = None
    """The number of active memories."""
    last_event: int | None = None
    metrics: Sequence[Metric] = ()
    steps: Sequence[Todo] = ()
    agent: str | None = None
    """The name of the agent that keeps the store, unless the store could not be opened."""

    @property
    def sort_key(self) -> tuple[int, int, int, str]:
        """A key that puts the worst store first: by condition, then by the problems behind it."""
        levels = Counter(metric.level for metric in self.metrics)
        levels.update(step.level for step in self.steps)
        warnings = levels[HealthLevel.WARNING]
        watches = levels[HealthLevel.WATCH]
        return self.condition.rank, -warnings, -watches, self.store

    def to_json(self) -> dict[str, Any]:
        """Return the status as `fleet --json` prints it."""
        return {
            "store": self.store,
            "agent": self.agent,
            "verdict": self.condition.value,
            "cause": self.problem.cause,
            "remedy": self.problem.remedy,
            "memories": self.memories,
            "lastEvent": self.last_event,
            "metrics": [metric.to_json() for metric in self.metrics],
            "next": [step_json(step) for step in self.steps],
        }


def fleet_of(deck: Deck, named: Sequence[str] = ()) -> list[str]:
    """Return the named stores, or else the deck's own and the `other_stores`, each once."""
    settings = deck.settings
    stores = named or (settings.store, *other_stores(settings))
    return list(dict.fromkeys(absolute_location(settings.places, store) for store in stores))


def other_stores(settings: Settings) -> list[str]:
    """Return the stores that the settings list, and those that are found on this machine."""
    found = find_stores(settings.known_agents, settings.places)
    return [*settings.own(FleetSettings).stores, *(store.location for store in found)]


def open_member(deck: Deck, store: str) -> Deck:
    """Return a deck like this one on another store. Its own fleet leads back to this store."""
    fleet = deck.settings.own(FleetSettings)
    fleet = replace(fleet, stores=tuple(dict.fromkeys((deck.settings.store, *fleet.stores))))
    settings = _member_settings(deck.settings, store)
    settings = replace(
        settings,
        store_origin=deck.settings.store_origin if store == deck.settings.store else "the fleet",
        sections={**settings.sections, FleetSettings: fleet},
    )
    member = Deck(settings, clock=deck.now, actor=deck.actor)
    member.store = member.store.for_user(deck.store.user)
    return member


def short_names(stores: Sequence[str], home: Path) -> dict[str, str]:
    """Return a name for each store that fits in a column, by dropping the folders they share."""
    folders = {}
    for store in stores:
        folder = Location(store).folder
        if folder:
            folders[store] = folder
    shared = _shared_folder(list(folders.values()))
    names = {store: store for store in stores}
    for store, folder in folders.items():
        if shared and shared != home:
            names[store] = str("…" / folder.relative_to(shared))
        elif folder.is_relative_to(home):
            names[store] = str("~" / folder.relative_to(home))
    return names


def survey(
    deck: Deck, stores: Sequence[str], since: int | None = None, progress: Progress = no_progress
) -> Iterator[StoreStatus]:
    """Yield the status of each store that `fleet_of` gave, in the order in which they answer."""
    timeout = deck.settings.own(FleetSettings).timeout_seconds
    waiting = deque(stores)
    answers = SimpleQueue[StoreStatus]()
    deadlines: dict[str, float] = {}  # This holds the stores whose answers are still wanted.

    def ask(store: str) -> None:
        def stop_if_abandoned(stage: str, done: int, total: int) -> None:
            if store not in deadlines:
                raise CancelledError

        answers.put(_try_member(deck, store, since, stop_if_abandoned))

    try:
        while waiting or deadlines:
            progress("Asking the stores", len(stores) - len(waiting) - len(deadlines), len(stores))
            while waiting and len(deadlines) < _STORES_AT_ONCE:
                store = waiting.popleft()
                deadlines[store] = time.monotonic() + timeout
                # A pool's threads are joined at exit, which a silent server would then delay.
                threading.Thread(target=ask, args=(store,), daemon=True).start()
            try:
                answer = answers.get(timeout=_SECONDS_BETWEEN_REPORTS)
            except Empty:
                yield from _abandon_overdue(deadlines, timeout)
                continue
            if answer.store in deadlines:
                del deadlines[answer.store]
                yield answer
    finally:
        deadlines.clear()


def store_status(
    deck: Deck, since: int | None = None, progress: Progress = no_progress
) -> StoreStatus:
    """Judge the deck's store without calling a model. Raise `StoreError` if it does not open."""
    store = deck.settings.store
    deck.store.check()
    damaged = damaged_tables(layouts(deck.store.location))
    if damaged:
        problem = Problem(damaged[0].cause, "Run `memdeck repair` on it.")
        return StoreStatus(store, StoreCondition.DAMAGED, problem)
    with without_embedder():
        assessment = assess(deck, None, since, progress, _PARTS)
    system = assessment.system
    steps = [todo for todo in assessment.todos if todo.level.needs_attention]
    memories = deck.memories().within().num_rows
    last_event = _last_event(deck)
    damage = deck.store.damage()  # A file of the right size shows its damage only when it is read.
    if damage:
        problem = Problem(damage[0].cause, damage[0].remedy)
        return StoreStatus(store, StoreCondition.DAMAGED, problem)
    worst = _worst_problem(memories, system.metrics, steps)
    has_no_log = Capability.EVENTS not in deck.agent.capabilities and not system.events
    if has_no_log and memories and worst.level is HealthLevel.NO_DATA:
        cause = deck.agent.not_available(Capability.EVENTS.value)
        worst = Todo(cause, "Run `memdeck health` on it for the rest.", HealthLevel.NO_DATA)
    condition = StoreCondition(worst.level.value)
    return StoreStatus(store, condition, worst, memories, last_event, system.metrics, steps)


def _member_settings(settings: Settings, store: str) -> Settings:
    agent = settings.agent_class
    if store != settings.store:
        agent = choose_store(settings.known_agents, settings.places, None, store).agent
    is_same_agent = agent is settings.agent_class
    return settings_for(
        agent,
        settings.places,
        known_agents=settings.known_agents,
        store=store,
        conversations=settings.conversations if is_same_agent else None,
        embedder=settings.embedder,
        read_only=settings.read_only,
    )


def _shared_folder(folders: Sequence[Path]) -> Path | None:
    """Return the deepest folder above two or more folders, unless that is only the root."""
    if len(folders) < 2:
        return None
    shared = set.intersection(*(set(folder.parents) for folder in folders))
    return max((folder for folder in shared if folder.parent != folder), default=None)


def _try_member(deck: Deck, store: str, since: int | None, progress: Progress) -> StoreStatus:
    """Judge one store of the fleet, and report any failure as the store being unavailable."""
    try:
        member = open_member(deck, store)
        return replace(store_status(member, since, progress), agent=member.agent.name)
    except NoStoreError as error:
        problem = Problem(error.cause, "Correct the path, or take it out of the fleet.")
    except MemdeckError as error:
        problem = Problem(error.cause, error.remedy)
    except Exception as error:  # noqa: BLE001 - the other stores can still be judged
        cause = f"It could not be read: {type(error).__name__}: {error}"
        problem = Problem(cause, "Run `memdeck doctor` on it.")
    return StoreStatus(store, StoreCondition.UNAVAILABLE, problem)


def _abandon_overdue(deadlines: dict[str, float], timeout: float) -> Iterator[StoreStatus]:
    """Remove the stores whose time is up from `deadlines`, and yield them as unavailable."""
    now = time.monotonic()
    overdue = [store for store, deadline in deadlines.items() if deadline < now]
    problem = Problem(
        f"It gave no answer in {timeout:g} s.", "Check its server, or raise fleet.timeoutSeconds."
    )
    for store in overdue:
        del deadlines[store]
        yield StoreStatus(store, StoreCondition.UNAVAILABLE, problem)


def _last_event(deck: Deck) -> int | None:
    latest = pc.max(deck.events().read(["timestamp"])["timestamp"]).as_py()
    return int(latest) if latest and math.isfinite(latest) else None


def _worst_problem(memories: int, metrics: Sequence[Metric], steps: Sequence[Todo]) -> Todo:
    """Return the problem whose level is the store's verdict.

    Of the next steps only a warning counts, because a store in use always has something to watch.
    A healthy store still names its first step.
    """
    steps = [
        replace(step, cause=step.title, remedy=f"Run `{command_for(step.link)}` on it.")
        for step in steps
    ]
    problems = [step for step in steps if step.level is HealthLevel.WARNING]
    if not memories:
        problems.append(Todo("It holds no active memories", _RUN_THE_DOCTOR, HealthLevel.NO_DATA))
    if not any(metric.n for metric in metrics):
        cause = "No captures or recalls to judge by"
        problems.append(Todo(cause, _RUN_THE_DOCTOR, HealthLevel.NO_DATA))
    for metric in metrics:
        if metric.level is not HealthLevel.HEALTHY:
            remedy = metric.gauge.remedy if metric.n else _RUN_THE_DOCTOR
            problems.append(Todo(f"{metric.title}: {percent(metric.value)}", remedy, metric.level))
    if problems:
        return min(problems, key=lambda problem: problem.level.rank)
    first_step = steps[0] if steps else Todo("Nothing to do")
    return replace(first_step, level=HealthLevel.HEALTHY)
