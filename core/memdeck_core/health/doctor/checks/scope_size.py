"""Scopes large enough to lose rows to the plugin's limits."""

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.health.doctor.check import Examination, Result, Status
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.search.plugin_corpus import ROWS_IN_REACH

_NEAR = 0.9
_MAY_CRASH_FROM = 650
_SHRINK = "Consolidate the scope (`memdeck consolidate`), and delete junk (`memdeck findings`)."


def _run(deck: Deck, progress: Progress) -> Result:
    rows, plugin, names = deck.memories().rows, deck.settings.plugin, scope_names(deck)
    counts = pc.value_counts(rows["scope"].filter(rows["visible"])).to_pylist()
    sizes: dict[str, int] = {count["values"]: count["counts"] for count in counts}
    cap, faults, risks = plugin.max_entries_per_scope, [], []
    for scope, size in sorted(sizes.items(), key=lambda item: -item[1]):
        holds = f"{names.get(scope, scope)} holds {size:,} rows"
        if size >= cap:
            cause = (
                f"{holds}, and its cap is {cap:,}: each capture now deletes the oldest for good."
            )
            faults.append((cause, f"Raise maxEntriesPerScope. {_SHRINK}"))
        if size > ROWS_IN_REACH:
            cause = f"{holds}, and the plugin searches only the newest {ROWS_IN_REACH:,}."
            faults.append((cause, _SHRINK))
        elif size < cap and size >= _NEAR * (limit := min(cap, ROWS_IN_REACH)):
            risks.append((f"{holds}, near the limit of {limit:,}.", _SHRINK))
        searched = sum(min(sizes.get(each, 0), ROWS_IN_REACH) for each in plugin.reach(scope))
        if searched >= _MAY_CRASH_FROM and plugin.retrieval.feedback_weight:
            cause = (
                f"A search of {names.get(scope, scope)} covers {searched:,} rows. A crash is "
                f"possible, not certain: above about {_MAY_CRASH_FROM} the plugin has died in "
                "searches under Node, and that is unconfirmed under OpenCode."
            )
            risks.append((cause, "Setting retrieval.feedbackWeight to 0 avoided it."))
    largest = max(sizes.values(), default=0)
    room = (
        f"The largest scope holds {largest:,} rows, of {min(cap, ROWS_IN_REACH):,} that are safe."
    )
    result = Result.of([*faults, *risks], room)
    return result if faults or not risks else Result(Status.ADVICE, result.detail, result.remedy)


SCOPE_SIZE = Examination("scope-size", "Scope size", 100, _run)
