"""The list of every table. Erasure, decommissioning and backup reach only what is listed here."""

from memdeck_core.store.tables import audits, common, episodes, journal, memory_details

DECLARED_TABLES = (
    audits.AUDITS,
    audits.AUDIT_ITEMS,
    audits.AUDIT_LABELS,
    memory_details.DISMISSALS,
    memory_details.EDGES,
    episodes.QUEUE,
    episodes.EPISODES,
    episodes.FACTS,
    episodes.RETRIEVALS,
    episodes.RATINGS,
    episodes.JOBS,
    episodes.SPENDING,
    episodes.BACKFILLED,
    episodes.BACKFILL_BLOCKLIST,
    journal.ERASURES,
    journal.LOG,
    common.MEMORIES,
    common.EVENTS,
    common.TASKS,
    memory_details.PROVENANCE,
    memory_details.QUARANTINE,
    memory_details.RANKERS,
    audits.STAMPS,
    audits.RECALLS,
    memory_details.NEW_VECTORS,
    memory_details.SCOPE_NAMES,
    memory_details.ATTRIBUTES,
    memory_details.EXPANSIONS,
)

_ROW_VERSION_TABLES = tuple(
    journal.row_versions_of(spec) for spec in DECLARED_TABLES if spec is not journal.LOG
)

TABLES_BY_NAME = {spec.name: spec for spec in (*DECLARED_TABLES, *_ROW_VERSION_TABLES)}
"""This holds the declared tables, and the tables in which the journal keeps their rows."""
