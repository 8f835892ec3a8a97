"""The doctor's checks that suit any agent. `COMMON_CHECKS`, at the end, lists them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa

from memdeck_core.actions.maintenance import plan_reindex, plan_repair
from memdeck_core.actions.reconcile import duplicate_ids, plan_reconcile, unreadable_tags
from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Check, CheckResult, Harm, HealthLevel, Todo
from memdeck_core.config.options import DEFAULT_ORIGIN, EffectiveSetting
from memdeck_core.config.sections import Indexing
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, StoreError
from memdeck_core.health.index import RECONCILE, disk_use, index_health, needs_reembedding
from memdeck_core.journal.log import unfinished
from memdeck_core.models.choose import choose_embedder
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.indexes import Indexes
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.store.maintenance.repair import Diagnosis, diagnose
from memdeck_core.store.memories import Memories
from memdeck_core.store.store import tables_of_all_users
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted, one_line

_IDS_SHOWN = 5

_SAME_MODEL_COSINE = 0.9
"""One text, embedded twice by one model, has a higher cosine however the model was quantised."""
_CHARS_THAT_ANY_MODEL_READS = 500
_PROBE_CANDIDATES = 50
_OTHER_MODEL_REMEDY = (
    "Go back to the store's model, or move the store to the new one with `memdeck reembed`."
)

_MAX_UNINDEXED_SHARE = 0.1


def try_embedding(deck: Deck, text: str) -> Matrix | None:
    """Return the text's vector, or None if the embedder is off or fails.

    This serves the checks that need a vector. The embedder's own check reports the failure.
    """
    embedder = deck.embedder()
    if embedder is None:
        return None
    try:
        vector: Matrix = embedder.embed([text], hurry=True)[0]
    except ModelError:
        return None
    return vector


def check_store(deck: Deck, progress: Progress) -> CheckResult:
    """Check that the store opens, and that every manifest and data file in it can be read."""
    deck.store.check()
    tables = tables_of_all_users(deck.store)
    remedy = (
        f"Close {deck.agent.title} and run `memdeck repair` (or `memdeck doctor --repair`). "
        "It keeps every file that it takes out."
    )
    problems = []
    for done, table in enumerate(tables):
        progress(f"Reading {table.name}", done, len(tables))
        diagnosis = diagnose(table)
        if diagnosis:
            damage = Todo(
                _describe_damage(diagnosis),
                remedy,
                kind=f"damaged-{table.name}",
                harm=Harm.BROKEN,
                fix=plan_repair,
                fix_title="Repair the store",
            )
            problems.append(damage)
    where = f"{deck.settings.store} (from {deck.settings.store_origin})"
    logs_events = Capability.EVENTS in deck.agent.capabilities
    if not problems and logs_events and not deck.store.snapshot(EVENTS).exists:
        cause = f"{where} has no events table, so there are no metrics and nothing to audit."
        remedy = f"Upgrade {deck.agent.component} to a version that keeps one."
        problems.append(Todo(cause, remedy, HealthLevel.WATCH))
    summary = f"Every file of {counted(len(tables), 'table')} reads, in {where}."
    if deck.store.has_external_memories:
        memories = counted(deck.store.snapshot(MEMORIES).read_all().num_rows, "memory")
        summary = f"{memories} read, in {where}."
    return CheckResult(summary, problems)


def check_rows(deck: Deck, progress: Progress) -> CheckResult:
    """Look for what `reconcile` mends: undone changes, doubled ids and unreadable tags."""
    component = deck.agent.component
    memories = deck.memories()
    overwritten = deck.agent.overwritten(memories)
    data = {
        "overwritten": sorted({*overwritten.returned, *overwritten.reverted}),
        "duplicate_ids": duplicate_ids(memories),
        "unreadable_tags": unreadable_tags(memories),
    }
    states = {
        "overwritten": f"written back by {component} from a stale copy, undoing a change",
        "duplicate_ids": "with a duplicate id, in more than one row, which a recall can inject "
        "twice",
        "unreadable_tags": f"with tags that are not JSON, which stop {component} from reading "
        "the whole scope",
    }
    # The index reports the last two as well, and these names make each one item of the list.
    kinds = {"duplicate_ids": "duplicate-ids", "unreadable_tags": "broken-tags"}
    mend = Todo(
        "",
        "Run `memdeck reconcile`.",
        fix=lambda deck, _: plan_reconcile(deck),
        fix_title=RECONCILE,
    )
    problems = []
    for key, ids in data.items():
        if ids:
            cause = f"{counted(len(ids), 'memory')} {states[key]}: {_first_ids(ids)}."
            problems.append(replace(mend, cause=cause, kind=kinds.get(key, key)))
    for action in unfinished(deck):
        cause = f"Action {action.id} ({action.kind}) has not finished."
        problems.append(replace(mend, cause=cause, kind="unfinished"))
    summary = f"Every change holds, each id has one row, and {component} can read all tags."
    return CheckResult(summary, problems, data)


def check_embedder(deck: Deck, progress: Progress) -> CheckResult:
    """Check that the embedder answers and has the model."""
    settings = deck.settings
    try:
        embedder = deck.embedder()
    except StoreError:
        embedder = choose_embedder(settings, None)
    if embedder is None:
        return CheckResult.unchecked("Embedding is turned off.", "Run without --embedder none.")
    width = embedder.embed(["Is the embedder up?"], progress, hurry=True).shape[1]
    summary = f"{embedder.model} answers, with {width} dimensions."
    provider = settings.agent.embedding.provider
    if settings.agent_configured and settings.embedder not in (None, provider):
        summary += f" That is --embedder {settings.embedder}:"
        summary += f" {deck.agent.component}'s {provider} was not asked."
    return CheckResult(summary, data={"model": embedder.model, "dimensions": width})


def check_dimensions(deck: Deck, progress: Progress) -> CheckResult:
    """Check that the stored vectors come from the model that searches them."""
    health = index_health(deck)
    problems = [problem for problem in health.problems if needs_reembedding(problem)]
    problems = problems or list(_probe_model(deck, health.width))
    # No fix is offered, since going back to the old model may be the right remedy.
    problems = [
        replace(problem, cause=f"Dimension or model mismatch. {problem.cause}", fix=None)
        for problem in problems
    ]
    models = ", ".join(dict.fromkeys(model.name for model in health.models)) or "no model yet"
    summary = f"Every vector has the table's {health.width} dimensions ({models})."
    return CheckResult(summary, problems)


def check_bloat(deck: Deck, progress: Progress) -> CheckResult:
    """Check whether the store takes far more disk than its rows need."""
    return disk_use(deck, layouts(deck.store.location))


def check_search_indexes(deck: Deck, progress: Progress) -> CheckResult:
    """Check that a large store has the indexes that memdeck's own search would use."""
    snapshot = deck.memories().snapshot
    rows = snapshot.count()
    large = deck.settings.own(Indexing).from_rows
    if rows < large:
        return CheckResult(f"Under {large:,} rows, memdeck's search is exact and needs none.")
    indexes = snapshot.derive(Indexes)
    if indexes.usable:
        newer = int(np.count_nonzero(~indexes.covered))
        if newer <= rows * _MAX_UNINDEXED_SHARE:
            return CheckResult(f"They cover {rows - newer:,} of {rows:,} rows.")
        cause = (
            f"{newer:,} of {rows:,} rows are newer than the indexes, and are searched in memory."
        )
    else:
        cause = (
            f"There are {rows:,} rows and no indexes that memdeck can use, so a search of them "
            "all reads every text and vector."
        )
    remedy = "Run `memdeck reindex`."
    advice = Todo(
        cause,
        remedy,
        HealthLevel.WATCH,
        headline="The search indexes are behind",
        harm=Harm.CLUTTER,
        fix=lambda deck, _: plan_reindex(deck),
        fix_title="Build the indexes",
    )
    return CheckResult.of(advice)


def check_conversations(deck: Deck, progress: Progress) -> CheckResult:
    """Check that the agent's conversations can be read. Audits and scope names need them."""
    transcripts = deck.agent.transcripts
    if transcripts is None:
        return CheckResult.unchecked(deck.agent.not_available("Reading conversations"))
    loss = "Without them, audits lack the user's messages and projects may lack names."
    headline = "Conversations cannot be read"
    problems = [
        Todo(str(cause), loss, HealthLevel.WATCH, headline=headline, harm=Harm.UNKNOWN)
        for cause in transcripts.problems
    ]
    locations = ", ".join(map(str, transcripts.locations))
    return CheckResult(f"{counted(len(transcripts.sessions), 'session')} in {locations}.", problems)


def describe_settings(deck: Deck, progress: Progress) -> CheckResult:
    """List each setting as it applies, grouped by where it came from."""
    component = deck.agent.component
    of_agent = deck.settings.agent_effective
    of_memdeck = deck.settings.own_effective
    changed = sum(1 for setting in of_agent if setting.origin != DEFAULT_ORIGIN)
    lines = [
        f"Of {component}'s {len(of_agent)} settings, {changed} are set and the rest are defaults.",
        *_setting_lines("The agent", of_agent),
        *_setting_lines("memdeck", of_memdeck),
    ]
    data = {
        "settings": [asdict(setting) for setting in of_agent],
        "own_settings": [asdict(setting) for setting in of_memdeck],
    }
    return CheckResult("\n".join(lines), data=data, is_info=True)


def describe_own_files(deck: Deck, progress: Progress) -> CheckResult:
    """Say where memdeck keeps its own log, settings and caches."""
    places = deck.settings.places
    lines = (
        f"The log is {places.log_file}.",
        f"Settings, the keymap and themes are read from {places.own_config}.",
        f"Caches, and by default eval stores, are in {places.own_data}.",
    )
    data = {
        "log": str(places.log_file),
        "config_dir": str(places.own_config),
        "data_dir": str(places.own_data),
    }
    return CheckResult("\n".join(lines), data=data, is_info=True)


def _describe_damage(diagnosis: Diagnosis) -> str:
    causes = []
    if diagnosis.manifests:
        causes.append(f"{counted(len(diagnosis.manifests), 'manifest')} empty or cut off")
    if diagnosis.fragments:
        files = counted(len(diagnosis.fragments), "data file")
        rows = counted(sum(diagnosis.fragments.values()), "row")
        causes.append(f"{files} missing or cut off ({rows})")
    remains = f"Its last good version is {diagnosis.last_good}"
    if diagnosis.last_good is None:
        remains = "No version of it can be read"
    return f"The table {diagnosis.table.name} is damaged: {' and '.join(causes)}. {remains}."


def _first_ids(ids: Sequence[str]) -> str:
    shown = ", ".join(one_line(id_, 36) for id_ in ids[:_IDS_SHOWN])
    return f"{shown}, …" if len(ids) > _IDS_SHOWN else shown


def _probe_model(deck: Deck, width: int | None) -> Iterator[Todo]:
    """Embed one memory again, and compare the vectors. A model's name alone proves nothing."""
    memories = deck.memories()
    row = _short_recent_memory(memories)
    fresh = try_embedding(deck, "probe" if row is None else row["text"][0].as_py())
    if fresh is None:
        return
    if fresh.size != width:
        cause = (
            f"The embedder gives {fresh.size} dimensions and the table holds {width}, so "
            f"{deck.agent.component} cuts or pads new vectors and every recall comes back empty."
        )
        yield Todo(cause, _OTHER_MODEL_REMEDY, harm=Harm.BROKEN)
    elif row is not None:
        cosine = float(normalize(fresh) @ normalize(memories.vectors_of(row)[0]))
        if cosine < _SAME_MODEL_COSINE:
            cause = f"A memory embedded again is unlike its stored vector (cosine {cosine:.2f})."
            yield Todo(cause, _OTHER_MODEL_REMEDY, harm=Harm.BROKEN)


def _short_recent_memory(memories: Memories) -> pa.Table | None:
    """Return the row of a recent memory that no model would cut short, if there is one."""
    newest = memories.within().sort_by([("timestamp", "descending")]).slice(0, _PROBE_CANDIDATES)
    for position, text in enumerate(newest["text"].to_pylist()):
        if 0 < len(text) <= _CHARS_THAT_ANY_MODEL_READS:
            return newest.slice(position, 1)
    return None


def _setting_lines(owner: str, settings: Sequence[EffectiveSetting]) -> Iterator[str]:
    """Yield the settings under a heading for each origin, with the defaults last."""
    origins = {setting.origin for setting in settings}
    for origin in sorted(origins, key=lambda origin: (origin == DEFAULT_ORIGIN, origin)):
        source = "by default" if origin == DEFAULT_ORIGIN else f"from {origin}"
        yield f"{owner}'s, {source}:"
        for setting in settings:
            if setting.origin == origin:
                yield f"  {setting.key} = {json.dumps(setting.value, ensure_ascii=False)}"


COMMON_CHECKS = (
    Check("store", "Store", 10, check_store, needs_store=False, is_live=True),
    Check("rows", "Rows", 20, check_rows),
    Check("embedder", "Embedder", 40, check_embedder, needs_store=False, is_live=True),
    Check("dimensions", "Dimensions", 50, check_dimensions, needs=Capability.VECTORS, is_live=True),
    Check("bloat", "Disk use", 90, check_bloat, needs=Capability.COMPACT),
    Check(
        "search-indexes",
        "Indexes for a large store",
        105,
        check_search_indexes,
        needs=Capability.COMPACT,
    ),
    Check("conversations", "Conversations", 110, check_conversations, needs_store=False),
    Check("settings", "Effective settings", 300, describe_settings, needs_store=False),
    Check("own-files", "memdeck's own files", 310, describe_own_files, needs_store=False),
)
