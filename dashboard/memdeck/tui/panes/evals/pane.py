"""The Evals pane, with the packs, their runs, and the jobs that make more of both."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from memdeck.tui.context import Context, JumpTarget
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.questions import PromptDialog
from memdeck.tui.flows import flow, pick_path, run_change, run_read, run_task
from memdeck.tui.keys import NO_KEY, binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.panes.evals import tables
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core.actions import plan_use_ranker
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.evals import (
    LABELS_PACK,
    EvalStatus,
    EvalStore,
    Run,
    Setup,
    Tuning,
    find_pack,
    first_texts,
    import_pack,
    newest_shadows,
    pack_from_labels,
    parse_setup,
    read_status,
    run_pack,
    save_labels,
    tune,
)
from memdeck_core.progress import Progress
from memdeck_core.search import applied_ranker
from memdeck_core.text import counted, one_line

_MAX_SHADOWS = 500

_key = partial(binding_in, "evals")


@dataclass(frozen=True)
class EvalsData:
    """The pane's data is what the eval folder holds, and the name of the ranker in use."""

    status: EvalStatus
    ranker_name: str


class EvalsPane(Pane[EvalsData]):
    """The pane lists the packs above the runs of the highlighted one."""

    NAME = "evals"
    HELP = """
    **Evals** measures recall on *packs* of cases with known answers. Run a pack, change
    something, run it again, and compare the two runs case by case. A case passes if the
    agent would be given the right memory. Tuning learns a ranker and settings, reports on cases
    that it has not seen, and asks before using them. Runs never change the store.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Evals"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key(NO_KEY, "run", "run", "Run the highlighted pack"),
        _key(NO_KEY, "try", "try", "Run the highlighted pack with other settings"),
        _key("c", "compare", "compare", "Compare two marked runs, or a run with the one before"),
        _key(NO_KEY, "tune", "tune", "Tune on the highlighted pack, or with none on your labels"),
        _key(NO_KEY, "labels", "labels", "Make the pack 'labels' anew from audits and feedback"),
        _key(NO_KEY, "import", "import", "Import a benchmark pack from a path", show=False),
        _key(NO_KEY, "invalid", "invalid", "List the invalid files", show=False),
        _key(
            NO_KEY,
            "shadows",
            "shadows",
            "List the recalls where the candidate differed",
            show=False,
        ),
    ]
    WRITING_ACTIONS = frozenset({"labels", "import"})
    PALETTE_ACTIONS = frozenset({"labels", "import"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._status: EvalStatus | None = None
        self._runs: dict[str, Run] = {}
        """The runs of the highlighted pack by the key of their row, oldest first."""
        self._summary = SafeText(id="state")
        self._pack_list = ArrowTable(
            tables.PACK_COLUMNS, id="packs", classes="box", empty="No valid pack."
        )
        self._run_list = ArrowTable(tables.RUN_COLUMNS, markable=True, id="runs", classes="box")

    def compose(self) -> ComposeResult:
        """Show a summary line, the packs and the runs."""
        yield self._summary
        yield self._pack_list
        yield self._run_list

    def load(self, context: Context) -> Iterator[EvalsData]:
        """Read the eval folder."""
        deck = context.deck
        yield EvalsData(read_status(deck, EvalStore.of(deck)), applied_ranker(deck).name)

    def empty_message(self, data: EvalsData) -> str | None:
        """Say what a pack is and how to get one, if the eval folder is empty."""
        status = data.status
        if status.packs.total or status.runs.total or status.shadows.total:
            return None
        if self.context.read_only:
            advice = "Packs cannot be added in read-only mode."
        else:
            labels_key = key_for(self.app, "evals.labels", NO_KEY)
            advice = f"Press {labels_key} to make one of your audit labels, or to import one."
        return (
            "There is no benchmark pack yet.\n\nA pack is a set of questions with known answers, "
            f"which shows whether a change makes recall better.\n\n{advice}"
        )

    def show(self, data: EvalsData) -> None:
        """Fill the summary and the list of packs."""
        self._status = data.status
        self._summary.show(self._summarize(data))
        self._pack_list.border_title = counted(len(data.status.packs.valid), "pack")
        self._pack_list.set_rows(tables.pack_rows(data.status))

    def go_to(self, target: JumpTarget) -> None:
        """Go to the pack that the target's topic names."""
        self._pack_list.move_to(target.topic or "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer to run only a pack, and to compare only runs."""
        if action in ("run", "try") and not self._pack_name:
            return False
        if action == "compare" and not self._runs:
            return False
        return super().check_action(action, parameters)

    @property
    def _pack_name(self) -> str:
        """Return the name of the highlighted pack, or "" if there is none."""
        return self._pack_list.current_key or ""

    def _summarize(self, data: EvalsData) -> str:
        status = data.status
        shadowing = "on" if status.settings.enabled and status.settings.shadow_enabled else "off"
        records = counted(status.shadows.total, "record")
        invalid_count = sum(len(files) for files in status.invalid.values())
        invalid = counted(invalid_count, "invalid file")
        if invalid_count:
            invalid = f"✖ {invalid}"
        parts = [
            f"Ranker: {data.ranker_name}",
            f"Shadow: {shadowing}, {records} ({key_for(self.app, 'evals.shadows', NO_KEY)})",
            f"{invalid} ({key_for(self.app, 'evals.invalid', NO_KEY)})",
        ]
        return "   ".join(parts)

    @on(ArrowTable.Highlighted, "#packs")
    def _show_runs(self) -> None:
        """List the highlighted pack's runs, newest first. The cursor goes to a new one."""
        name = self._pack_name
        history = self._status.history(name) if self._status and name else []
        previous_runs = self._runs
        self._runs = {f"{name} {index} {run.run_id}": run for index, run in enumerate(history)}
        rows = [tables.run_row(key, run) for key, run in reversed(self._runs.items())]
        run_key = key_for(self.app, "evals.run", NO_KEY)
        self._run_list.border_title = safe(f"Runs of {one_line(name or 'no pack', 50)}")
        self._run_list.empty = f"Press {run_key} to run it." if name else ""
        self._run_list.set_rows(rows)
        if rows and rows[0]["id"] not in previous_runs:
            self._run_list.move_to(rows[0]["id"])
        self.refresh_bindings()

    @on(ArrowTable.Selected, "#packs")
    def _focus_runs(self) -> None:
        self._run_list.focus()

    # Running and tuning

    @flow
    async def action_run(self) -> None:
        """Run the highlighted pack."""
        await self._run_highlighted_pack("")

    @flow
    async def action_try(self) -> None:
        """Ask for other settings, and run the highlighted pack with them."""
        examples = "For example: retrieval.recencyBoost=false, or ranking=memdeck."
        changes = await self.app.push_screen_wait(PromptDialog("Run with other settings", examples))
        if changes:
            await self._run_highlighted_pack(changes)

    @flow
    async def action_tune(self) -> None:
        """Tune on the highlighted pack, or with none on the labels. Offer what did better."""
        deck = self.context.deck
        name = self._pack_name
        heading = f"Tuning on {name or 'your labels'}"
        tuning = await run_task(self.app, heading, partial(_tune, deck, name))
        tuning_name = tuning.folder.name
        report = NoticeDialog(f"Tuning {tuning_name}", "\n".join(tuning.lines()))
        await self.app.push_screen_wait(report)
        ranker = tuning.ranker
        if ranker and not deck.store.read_only:
            await run_change(self.app, deck, lambda _: plan_use_ranker(deck, ranker, tuning_name))
        ranking = deck.agent.ranking
        if tuning.agent_overrides and ranking and ranking.is_in_use and not deck.store.read_only:
            settings = tuning.agent_overrides
            await run_change(self.app, deck, lambda _: deck.agent.plan_settings(settings))

    async def _run_highlighted_pack(self, changes: str) -> None:
        job = partial(_run_with_changes, self.context.deck, self._pack_name, changes)
        run = await run_task(self.app, f"Running {self._pack_name}", job)
        notes = run.notes or ""
        if run.status == "completed":
            self.app.notify(f"Passed {run.passed_cases} of {run.total_cases}. {notes}".strip())
        else:
            await self.app.push_screen_wait(NoticeDialog("The run is partial", notes))
        self.reload()

    # Adding packs

    @flow
    async def action_labels(self) -> None:
        """Make a pack from the audits' labels and from feedback, in place of the last one."""
        job = partial(_save_labels_pack, self.context.deck)
        self.app.notify(await run_task(self.app, "Making a pack of labels and feedback", job))
        self.reload(JumpTarget(topic=LABELS_PACK))

    @flow
    async def action_import(self) -> None:
        """Ask for a path, and import the pack there."""
        deck = self.context.deck
        hint = "The path of a manifest.json, or of its folder."
        source = await pick_path(self.app, deck, "Import a pack", hint)
        if source:
            name = await run_task(self.app, "Importing", lambda _: _import_from(deck, source))
            self.reload(JumpTarget(topic=name))

    # Listing details

    @on(ArrowTable.Selected, "#runs")
    @flow
    async def action_compare(self) -> None:
        """Compare the oldest and newest marked runs, or else one run with the run before it."""
        if self._status is None or not self._run_list.selection:
            return
        base, run = self._runs_to_compare()
        prompts: dict[str, str] = {}
        for pack in self._status.packs.valid.values():
            if pack.benchmark_id == run.benchmark_id:
                prompts |= {case.id: case.prompt for case in pack.cases}
        deck = self.context.deck
        texts = await run_read(self.app, "Comparing", lambda _: first_texts(deck, base or run, run))
        await self.app.push_screen_wait(tables.cases_dialog(base, run, prompts, texts))

    @flow
    async def action_shadows(self) -> None:
        """List the recalls in which the candidate setup differed."""
        deck = self.context.deck
        shadows, memories = await run_read(
            self.app,
            "Reading shadow records",
            lambda _: (newest_shadows(EvalStore.of(deck), _MAX_SHADOWS), deck.memories()),
        )
        await self.app.push_screen_wait(tables.shadows_dialog(shadows, memories))

    def action_invalid(self) -> None:
        """List the invalid files."""
        if self._status:
            self.app.push_screen(tables.invalid_files_dialog(self._status))

    def _runs_to_compare(self) -> tuple[Run | None, Run]:
        """Return the earlier and the later run. A pack's first run has no earlier one."""
        keys = list(self._runs)
        runs = list(self._runs.values())
        indices = sorted(keys.index(key) for key in self._run_list.selection)
        later = indices[-1]
        earlier = indices[0] if len(indices) > 1 else later - 1
        base = runs[earlier] if earlier >= 0 else None
        return base, runs[later]


# These jobs run in a thread.


def _run_with_changes(deck: Deck, pack_name: str, changes: str, progress: Progress) -> Run:
    """Run a pack with the present settings, changed by words of the form KEY=VALUE."""
    try:
        assignments = shlex.split(changes)
    except ValueError as error:
        raise BadInputError(f"{error}.", "Give KEY=VALUE, with spaces between.") from None
    store = EvalStore.of(deck)
    setup = parse_setup(deck, store, assignments)
    return run_pack(deck, store, find_pack(store, pack_name), setup, progress)


def _tune(deck: Deck, pack_name: str, progress: Progress) -> Tuning:
    store = EvalStore.of(deck)
    if pack_name:
        pack = find_pack(store, pack_name)
    else:
        pack = pack_from_labels(deck, progress=progress).pack
    return tune(deck, store, pack, Setup.present(deck), progress)


def _save_labels_pack(deck: Deck, progress: Progress) -> str:
    """Save the pack of labels, and return a sentence that says what it holds."""
    saved = save_labels(deck, EvalStore.of(deck), LABELS_PACK, None, progress, force=True)
    sentences = [f"The pack {LABELS_PACK} has {counted(saved['totalCases'], 'case')}."]
    sentences += [f"Left out {count}: {reason}." for reason, count in saved["leftOut"].items()]
    return " ".join(sentences)


def _import_from(deck: Deck, source: Path) -> str:
    """Import a pack, and return its name."""
    store = EvalStore.of(deck)
    store.record_use(deck)
    return str(import_pack(store, source)["benchmarkId"])
