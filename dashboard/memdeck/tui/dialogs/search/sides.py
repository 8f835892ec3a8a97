"""The lists of the search view. Each side has a ranking, and the reasons for one memory."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content

from memdeck.tui.keys import key_for
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.search import Comparison
from memdeck_core.search.explain import explain
from memdeck_core.store import Memory


def _score(row: Row) -> Content:
    mark, style = ("✔", "$success") if row["marked"] else (" ", "$text-muted")
    return safe(f"{row['score']:5.2f} {mark}", style)


_COLUMNS = (
    Column("rank", "#", 2, right=True, needs=50),
    Column("score", "Score", 7, _score),
    Column("text", "Memory"),
)


class Side(Vertical):
    MARK: ClassVar[str]
    """What a tick beside a score means."""

    def __init__(self) -> None:
        super().__init__()
        # The plugin can return one id twice, so rows are told apart by rank.
        self.table = ArrowTable(_COLUMNS, key="rank", classes="box")
        self.table.border_subtitle = f"✔ {self.MARK}"
        self._reasons = SafeText()

    def compose(self) -> ComposeResult:
        yield self.table
        yield VerticalScroll(self._reasons, can_focus=False)

    def show(self, comparison: Comparison) -> None:
        raise NotImplementedError

    def explain(self, comparison: Comparison, memory: Memory | None) -> None:
        self._reasons.show(self._reasons_for(comparison, memory) if memory else "")

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        raise NotImplementedError

    def _list(self, title: str, hits: list[tuple[str, float, bool, str]], empty: str) -> None:
        self.table.border_title, self.table.empty = title, empty
        names = ("id", "score", "marked", "text")
        self.table.set_rows(
            [{"rank": n, **dict(zip(names, hit, strict=True))} for n, hit in enumerate(hits, 1)]
        )
        self.table.cursor = 0


class OwnSide(Side):
    MARK = "relevant"

    def show(self, comparison: Comparison) -> None:
        found = comparison.own
        how = ", ".join((found.mode, *found.stages)) if found.query else "newest first"
        hits = [(hit.id, hit.score, hit.relevant, hit.memory.text) for hit in found.hits]
        self._list(f"memdeck: {how}", hits, "No memory matches.")

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        why = explain(comparison.own, memory)
        if (hit := why.hit) is None or not hit.factors:
            return safe(why.reason if comparison.own.query or why.rank is None else "")
        cosine = "no cosine" if hit.cosine is None else f"cosine {hit.cosine:.2f}"
        evidence = f"{cosine}, {hit.coverage:.0%} of the words"
        return _reasons(why.reason, hit.score, "+", hit.factors, evidence)


class PluginSide(Side):
    MARK = "injected"

    def show(self, comparison: Comparison) -> None:
        if (found := comparison.plugins) is None:
            choose = f"Press {key_for(self.app, 'search.scope', 's')} to choose a scope."
            hint = choose if comparison.own.query else "It needs a query."
            self._list("plugin", [], comparison.unavailable or hint)
            return
        hits = [(hit.id, hit.score, hit.id in found.injected, hit.text) for hit in found.hits]
        self._list(f"plugin: {found.mode}", hits, "The agent would get nothing.")

    def _reasons_for(self, comparison: Comparison, memory: Memory) -> Content:
        if comparison.plugins is None:
            return Content()
        why = comparison.plugins.explain(memory)
        if (hit := why.hit) is None:
            return safe(why.reason)
        ranks = {"by vector": hit.vector_rank, "by words": hit.word_rank}
        evidence = ", ".join(f"#{rank} {name}" for name, rank in ranks.items() if rank)
        return _reasons(why.reason, hit.score, "×", hit.factors, evidence)


def _reasons(
    reason: str, score: float, sign: str, factors: Mapping[str, float], evidence: str
) -> Content:
    # No-break spaces keep each factor on one line with its name.
    parts = (f"{name}\N{NO-BREAK SPACE}{value:.3f}" for name, value in factors.items())
    return Content("\n").join(
        [
            safe(reason, "bold"),
            safe(f"{score:.3f} = " + f" {sign} ".join(parts)),
            safe(evidence, "$text-muted"),
        ]
    )


class Conversed(ArrowTable):
    """The episodes and facts that match. It takes no room while there are none."""

    def __init__(self) -> None:
        super().__init__((Column("kind", "Kind", 7), Column("text", "Text")), classes="box")
        self.border_title = "Episodes and facts"

    def show(self, rows: list[Row]) -> None:
        self.set_rows(rows)
        self.cursor = 0
        self.screen.set_class(bool(rows), "-conversed")
