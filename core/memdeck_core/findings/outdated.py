"""Which memories a newer one contradicts, for callers that need no findings."""

from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan_all
from memdeck_core.progress import Progress, no_progress


def contradicted_by_newer(deck: Deck, progress: Progress = no_progress) -> dict[str, str]:
    """Map the id of each active memory that a newer one contradicts to that newer one's id.

    Likely contradictions count too. Those that the operator has dismissed do not.
    """
    newer_of = {}
    for finding in scan_all(deck, None, progress, ["contradiction"]).open:
        *older_ids, newer_id = finding.ids
        newer_of.update(dict.fromkeys(older_ids, newer_id))
    return newer_of
