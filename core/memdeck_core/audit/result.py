"""What an audit found, beside the audits of its scope that came before."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from memdeck_core.audit.agreement import Agreement, agreements
from memdeck_core.audit.caveats import caveats, is_short
from memdeck_core.audit.estimates import Difference, difference, labels_needed
from memdeck_core.audit.judgements import judgements, pooled
from memdeck_core.audit.model import NOUNS, Audit, Label
from memdeck_core.audit.rates import Rates, audit_rates, rates_of, titles_of
from memdeck_core.audit.records import list_audits
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError

DEFAULT_MARGIN = 0.1


@dataclass(frozen=True)
class Result:
    audit: Audit
    rates: Rates
    earlier: Sequence[tuple[Audit, Rates]]
    """The scope's labelled audits before this one, oldest first."""
    margin: float = DEFAULT_MARGIN

    @property
    def history(self) -> list[tuple[Audit, Rates]]:
        return [*self.earlier, *([(self.audit, self.rates)] if self.audit.marks else [])]

    @property
    def previous(self) -> Audit | None:
        return self.earlier[-1][0] if self.earlier else None

    @property
    def titles(self) -> dict[str, str]:
        return titles_of(self.rates)

    @cached_property
    def caveats(self) -> list[str]:
        return caveats(self.audit, self.previous)

    @cached_property
    def changes(self) -> dict[str, Difference]:
        """Since `previous`, for the rates that both have."""
        before = self.earlier[-1][1] if self.earlier else {}
        changes = {n: difference(self.rates[n], before[n]) for n in self.titles if n in before}
        return {name: change for name, change in changes.items() if change}

    @cached_property
    def pooled(self) -> Rates:
        """Over all of `history`."""
        return rates_of(pooled(audit for audit, _ in self.history))

    @cached_property
    def needed(self) -> dict[str, int]:
        """How many more labels would bring a pooled rate within ± `margin`."""
        labels = (Label.RELEVANT, Label.MISSED)
        return {label.value: labels_needed(self.pooled[label], self.margin) for label in labels}

    @cached_property
    def model_rates(self) -> Rates | None:
        """By a model's labels alone, if it proposed any."""
        proposals = self.audit.proposals
        return rates_of(judgements(self.audit, proposals)) if proposals else None

    @cached_property
    def agreements(self) -> list[Agreement]:
        return agreements(self.audit)

    @property
    def models(self) -> list[str]:
        return sorted({mark.actor for mark in self.audit.proposals.values()})

    def to_json(self) -> dict[str, Any]:
        changes = {name: change.to_json() for name, change in self.changes.items()}
        return {
            **audit_json(self.audit),
            "rates": _rates_json(self.rates),
            "short": is_short(self.audit),
            "caveats": self.caveats,
            "change": self.previous and {"since": self.previous.id, "rates": changes},
            "history": [{**audit_json(a), "rates": _rates_json(r)} for a, r in self.history],
            "pooled": _rates_json(self.pooled),
            "labels_needed": {"margin": self.margin, **self.needed},
            "model_labelled": self.model_rates
            and {
                "models": self.models,
                "rates": _rates_json(self.model_rates),
                "agreement": [agreement.to_json() for agreement in self.agreements],
            },
        }


def audit_result(deck: Deck, audit: Audit, margin: float = DEFAULT_MARGIN) -> Result:
    if not 0.001 <= margin <= 0.5:
        raise BadInputError(f"A margin of {margin} cannot be aimed at.", "Try 0.1, for ±10 points.")
    before = takewhile(lambda other: other.id != audit.id, list_audits(deck, audit.scope))
    return replace(audit_results([*before, audit])[-1], margin=margin)


def audit_results(audits: Iterable[Audit]) -> list[Result]:
    """For audits of any scopes, given oldest first."""
    results = []
    earlier: dict[str, list[tuple[Audit, Rates]]] = defaultdict(list)
    for audit in audits:
        results.append(Result(audit, audit_rates(audit), tuple(earlier[audit.scope])))
        if audit.marks:
            earlier[audit.scope].append((audit, results[-1].rates))
    return results


def audit_json(audit: Audit) -> dict[str, Any]:
    counts = {f"{noun}s": audit.progress(kind) for kind, noun in NOUNS.items()}
    return {
        "audit": audit.id,
        "scope": audit.scope,
        "seed": audit.seed,
        "started": audit.started,
        "finished": audit.finished,
        **{name: {"labelled": done, "drawn": total} for name, (done, total) in counts.items()},
    }


def _rates_json(rates: Rates) -> dict[str, Any]:
    return {name: rate.to_json() for name, rate in rates.items()}
