"""Promise what this version offers, and keep a store and an eval folder that it wrote.

python -m tests.promises.freeze
"""

import json
import os
import tarfile
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import lance
import pyarrow.compute as pc
import pytest

from memdeck_core.store.arrow import with_column
from memdeck_core.store.store import Store
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.registry import DECLARED_TABLES
from tests.promises import frozen, names
from tests.support.cli import memdeck
from tests.support.episodes import TALK
from tests.support.examples import ROOT
from tests.support.isolation import forget_outside_settings
from tests.support.model_server import AS_USUAL, ModelServer, Reply
from tests.support.stores import NOW
from tests.support.tour import PROJECT, touring, write_start

_REFUSAL = Reply({"error": "The key is not accepted."}, 401)


@click.command()
@click.option("--names-only", is_flag=True, help="Only add the new public names to the list.")
@click.option("--replace", is_flag=True, help="Take back what an unreleased version promised.")
def freeze(names_only, replace):
    """Write names.txt, and add this version to frozen/."""
    target = frozen.FROZEN / version("memdeck")
    if target.exists() and not (names_only or replace):
        raise click.ClickException(f"{target.name} is frozen already. Raise the version first.")
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as monkeypatch:
        folder = Path(name).resolve()
        _isolate(folder, monkeypatch)
        present = names.present_names()
        if not replace and (broken := names.broken(names.promised_names(), present)):
            raise click.ClickException("\n".join(["These promises are broken:", *broken]))
        if not names_only:
            _write_everything(folder, monkeypatch)
            _keep(folder, target, monkeypatch)
        names.PROMISED.write_text("".join(f"{line}\n" for line in sorted(present)), "utf-8")


def _isolate(folder, monkeypatch):
    forget_outside_settings(monkeypatch)
    (folder / "files").mkdir()
    monkeypatch.chdir(folder / "files")
    monkeypatch.setenv("LOGNAME", "operator")
    for name in ("HOME", "MEMDECK_CONFIG_DIR", "MEMDECK_DATA_DIR"):
        monkeypatch.setenv(name, str(folder / "home"))
    monkeypatch.setenv("MEMDECK_EVAL_STORE", str(folder / "evals"))
    monkeypatch.setenv("MEMDECK_OBJECTIVE_STATE_STORE", str(folder / "objective-state"))


def _write_everything(folder, monkeypatch):
    """What cannot be undone comes first, so that the journal's later actions all can be."""
    start = write_start(folder)
    _hide_folder_in_journal(folder)
    with touring(*start, monkeypatch) as tour:
        for leg in (tour.keep_up, tour.label, tour.use_tools, tour.converse, tour.evaluate):
            leg()
        tour.clean_up()
    _leave_work_unfinished(monkeypatch)
    memdeck("backup", "store.backup", "--yes")


def _hide_folder_in_journal(folder):
    """A change of settings names its file. The tour's compaction removes the earlier rows."""

    def with_made_up_folder(rows):
        steps = pc.replace_substring(rows["stepsJson"], str(folder), "/home/operator")
        return with_column(rows, "stepsJson", steps)

    Store(str(folder / "store")).table(LOG).rewrite(["settings"], with_made_up_folder, by="kind")


def _leave_work_unfinished(monkeypatch):
    """A job that has failed, and a re-embedding that stopped half-way."""
    with monkeypatch.context() as patch, ModelServer(chat=lambda _: _REFUSAL) as server:
        server.serve_chat(patch)
        said = json.dumps([{"role": "user", "content": "Work: I start at nine."}])
        where = (f"conversation_id={TALK}", f"scope={PROJECT}")
        memdeck("tool", "benchmark_add_messages", *where, f"messages={said}")
        memdeck("worker", "--once")
        server.serve_embeddings(patch, "the-next-model")
        server.script.extend([AS_USUAL, AS_USUAL, _REFUSAL])
        memdeck("reembed", "--yes", "--embedder", "ollama", exit_code=1)
    monkeypatch.delenv("MEMDECK_CHAT_MODEL")


def _keep(folder, target, monkeypatch):
    tables = sorted((folder / "store").glob("*.lance"))
    rows = {table.stem: lance.dataset(table).count_rows() for table in tables}
    if empty := [spec.name for spec in DECLARED_TABLES if not rows.get(spec.name)]:
        raise click.ClickException(f"Have tests/support/tour.py put rows in {', '.join(empty)}.")
    frozen.point_at(folder, monkeypatch)
    record = {"rows": rows, "answers": frozen.answers()}
    for report in folder.glob("evals/tunings/*/report.json"):  # It names its own folder.
        report.write_text(report.read_text("utf-8").replace(f"{folder}/", ""), "utf-8")
    parts = [part for each in frozen.ARCHIVES.values() for part in each]
    for file in (file for part in parts for file in (folder / part).rglob("*") if file.is_file()):
        if any(os.fsencode(path) in file.read_bytes() for path in (folder, ROOT)):
            raise click.ClickException(f"{file.relative_to(folder)} holds a path of this machine.")
    target.mkdir(parents=True, exist_ok=True)
    for name, parts in frozen.ARCHIVES.items():
        with tarfile.open(target / name, "w:xz") as tar:
            for part in parts:
                tar.add(folder / part, part, filter=_anonymous)
    (target / "record.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")


def _anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=NOW // 1000, deep=False)


if __name__ == "__main__":
    freeze()
