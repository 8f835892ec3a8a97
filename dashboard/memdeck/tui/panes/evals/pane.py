"""The packs, and the runs of the highlighted one."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from memdeck.tui.context import Context
from memdeck.tui.flows import flow, run_read
from memdeck.tui.keys import binding_in, key_for
from memdeck.tui.messages import Target
from memdeck.tui.pane import Pane
from memdeck.tui.panes.evals import jobs, listings
from memdeck.tui.panes.evals.rows import PACKS, RUNS, pack_rows, run_row
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.evals import EvalStore, Run, Status, first_texts, newest_shadows, read_status
from memdeck_core.search import applied_ranker
from memdeck_core.text import counted, one_line

_SHADOWS_SHOWN = 500


_key = partial(binding_in, "evals")


@dataclass(frozen=True)
class Evals:
    status: Status
    ranker: str


class EvalsPane(Pane[Evals]):
    NAME = "evals"
    HELP = """
    **Evals** measures recall on *packs* of cases with known answers. Run a pack, change
    something, run it again, and compare the two runs case by case. The trend is the share of
    cases that passed. Tuning learns a ranker, reports on cases that it has not seen, and asks
    before using it. Runs never change the store.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Evals"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("r", "run", "run", "Run the highlighted pack"),
        _key("R", "try", "try", "Run the highlighted pack with other settings"),
        _key("c", "compare", "compare", "Compare two marked runs, or a run with the one before"),
        _key("t", "tune", "tune", "Tune on the highlighted pack, or with none on your labels"),
        _key("l", "labels", "labels", "Make the pack 'labels' anew from audits and feedback"),
        _key("I", "import", "import", "Import a benchmark pack from a path", show=False),
        _key("f", "invalid", "invalid", "List the invalid files", show=False),
        _key(
            "h", "shadows", "shadows", "List the recalls where the candidate differed", show=False
        ),
    ]
    CHANGES = frozenset({"labels", "import"})
    ERRANDS = frozenset({"labels", "import"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._status: Status | None = None
        self._runs: dict[str, Run] = {}
        """Of the highlighted pack, oldest first."""
        self._state = SafeText(id="state")
        self._pack_list = ArrowTable(PACKS, id="packs", classes="box", empty="No valid pack.")
        self._run_list = ArrowTable(RUNS, markable=True, id="runs", classes="box")

    def compose(self) -> ComposeResult:
        yield self._state
        yield self._pack_list
        yield self._run_list

    def load(self, context: Context) -> Evals:
        deck = context.deck
        return Evals(read_status(deck, EvalStore.of(deck)), applied_ranker(deck).name)

    def empty_message(self, data: Evals) -> str | None:
        status = data.status
        if status.packs.total or status.runs.total or status.shadows.total:
            return None
        how = "Packs cannot be added in read-only mode."
        if not self.context.read_only:
            labels, import_ = self._key_of("labels", "l"), self._key_of("import", "I")
            how = f"Press {labels} to make one of your audit labels, or {import_} to import one."
        return (
            "There is no benchmark pack yet.\n\nA pack is a set of questions with known answers, "
            f"which shows whether a change makes recall better.\n\n{how}"
        )

    def show(self, data: Evals) -> None:
        self._status = status = data.status
        shadowing = "on" if status.settings.enabled and status.settings.shadow_enabled else "off"
        invalid = sum(map(len, status.invalid.values()))
        parts = [
            f"Ranker: {data.ranker}",
            f"Shadow: {shadowing}, {counted(status.shadows.total, 'record')} "
            f"({self._key_of('shadows', 'h')})",
            f"{'✖ ' * bool(invalid)}{counted(invalid, 'invalid file')} "
            f"({self._key_of('invalid', 'f')})",
        ]
        self._state.show("   ".join(parts))
        self._pack_list.border_title = counted(len(status.packs.valid), "pack")
        self._pack_list.set_rows(pack_rows(status))

    def go_to(self, target: Target) -> None:
        self._pack_list.move_to(target.topic or "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        needs = {"run": self._pack, "try": self._pack, "compare": self._runs}
        return super().check_action(action, parameters) and bool(needs.get(action, True))

    @flow
    async def action_run(self) -> None:
        await jobs.run_benchmark(self.app, self.context.deck, self._pack or "")
        self.reload()

    @flow
    async def action_try(self) -> None:
        if changes := await jobs.ask_for_changes(self.app):
            await jobs.run_benchmark(self.app, self.context.deck, self._pack or "", changes)
            self.reload()

    @flow
    async def action_tune(self) -> None:
        await jobs.run_tuning(self.app, self.context.deck, self._pack)

    @flow
    async def action_labels(self) -> None:
        self.reload(Target(topic=await jobs.make_labels_pack(self.app, self.context.deck)))

    @flow
    async def action_import(self) -> None:
        if name := await jobs.ask_and_import(self.app, self.context.deck):
            self.reload(Target(topic=name))

    @flow
    async def action_shadows(self) -> None:
        deck = self.context.deck
        shadows, memories = await run_read(
            self.app,
            "Reading shadow records",
            lambda _: (newest_shadows(EvalStore.of(deck), _SHADOWS_SHOWN), deck.memories()),
        )
        await self.app.push_screen_wait(listings.shadow_differences(shadows, memories))

    def action_invalid(self) -> None:
        if self._status:
            self.app.push_screen(listings.invalid_files(self._status))

    @flow
    async def action_compare(self) -> None:
        keys, chosen = list(self._runs), self._run_list.selection
        if not (self._status and chosen):
            return
        places = sorted(map(keys.index, chosen))
        earlier = places[0] if len(places) > 1 else places[0] - 1
        base, run = (
            self._runs[keys[earlier]] if earlier >= 0 else None,
            self._runs[keys[places[-1]]],
        )
        packs = (p for p in self._status.packs.valid.values() if p.benchmark_id == run.benchmark_id)
        prompts = {case.id: case.prompt for pack in packs for case in pack.cases}
        deck = self.context.deck
        texts = await run_read(self.app, "Comparing", lambda _: first_texts(deck, base or run, run))
        await self.app.push_screen_wait(listings.comparison(base, run, prompts, texts))

    @property
    def _pack(self) -> str | None:
        return str(row["id"]) if (row := self._pack_list.current) else None

    def _key_of(self, action: str, default: str) -> str:
        return key_for(self.app, f"evals.{action}", default)

    @on(ArrowTable.Highlighted, "#packs")
    def _show_runs(self) -> None:
        history = self._status.history(self._pack) if self._status and self._pack else []
        runs = {f"{self._pack} {place} {run.run_id}": run for place, run in enumerate(history)}
        newest = next((key for key in list(runs)[-1:] if key not in self._runs), None)
        self._runs = runs
        self._run_list.border_title = safe(f"Runs of {one_line(self._pack or 'no pack', 50)}")
        self._run_list.empty = f"Press {self._key_of('run', 'r')} to run it." if self._pack else ""
        self._run_list.set_rows([run_row(key, run) for key, run in reversed(runs.items())])
        if newest:
            self._run_list.move_to(newest)
        self.refresh_bindings()

    @on(ArrowTable.Selected, "#runs")
    def _open_run(self) -> None:
        self.action_compare()

    @on(ArrowTable.Selected, "#packs")
    def _enter_runs(self) -> None:
        self._run_list.focus()
