"""The manual's examples work. Each page's run in order, on the store that the real plugin wrote."""

import json
import re
import shutil
import tomllib
from itertools import count
from pathlib import Path

import pytest
from click.testing import CliRunner

import memdeck_core
from memdeck.cli.main import cli
from memdeck.cli.session import EXIT_CHECK
from tests.support.cli import memdeck, memdeck_json
from tests.support.episodes import scripted
from tests.support.evals import add_learnable_pack
from tests.support.examples import PAGES, ROOT, blocks, examples, parse
from tests.support.model_server import ModelServer
from tests.support.openclaw import PRO, PluginHome
from tests.support.serving import SECRET
from tests.support.stores import Fixture, make_deck
from tests.support.surface import command_name

TUTORIAL = ROOT / "docs" / "tutorial.md"
_PLACEHOLDER = re.compile(r"\b[A-Z]{2,}\b")


def pages_with(*languages, except_for=None):
    chosen = [page for page in PAGES if page != except_for and blocks(page, *languages)]
    return pytest.mark.parametrize("page", chosen, ids=[page.name for page in chosen])


@pytest.fixture(scope="module")
def originals():
    return {}


@pytest.fixture
def fixture(home, originals, tmp_path_factory, monkeypatch):
    """The visible home, with a scripted server in place of Ollama and the chat model."""
    with ModelServer(chat=scripted, width=384) as server:
        server.serve_embeddings(monkeypatch, "all-minilm")
        server.serve_chat(monkeypatch)
        monkeypatch.setenv("MEMDECK_JWT_SECRET", SECRET)
        if not originals:  # Compacted once, so that every command opens it quickly.
            found = Fixture.home("visible", home)
            memdeck("compact", "--yes", "--now", found.now)
            originals.update(now=found.now, home=tmp_path_factory.mktemp("visible"))
            shutil.copytree(home, originals["home"], dirs_exist_ok=True)
        else:
            shutil.copytree(originals["home"], home, dirs_exist_ok=True)
        monkeypatch.setenv("MEMDECK_NOW", str(originals["now"]))
        yield


@pytest.mark.slow
def test_the_tutorial_ends_with_the_history_that_it_shows(home):
    _run(examples(TUTORIAL), home, {})
    history = memdeck("history", "--store", home / "memdeck-demo").output
    [shown] = [block for block in blocks(TUTORIAL, "text") if block.startswith("ACTION")]
    state_and_title = re.compile(r"\b(done|undone) +(.*\S)")
    assert len(state_and_title.findall(shown)) == 3
    assert state_and_title.findall(history) == state_and_title.findall(shown)


@pytest.mark.slow
@pages_with("sh", "bash", "shell", "crontab", except_for=TUTORIAL)
def test_the_commands_of_a_page_run(page, home, request):
    found = list(examples(page))
    if any(map(_can_run, found)):
        request.getfixturevalue("fixture")
    _run(found, home, _PREPARE.get(page.stem, dict)())


def _run(found, home, stand_ins):
    """Run each example that can run here, and check the syntax of the others."""

    def expand_home(word):
        return re.sub(r"^~(?=/)", lambda _: str(home), word)

    for example in found:
        words = [expand_home(word) for word in example.words]
        environ = {name: expand_home(value) for name, value in example.environ.items()}
        words = [stand_ins[word]() if word in stand_ins else word for word in words]
        if "--version" in words or "--help" in words:
            memdeck(*words)
            continue
        command = parse(words).command
        if not _can_run(example) or any(map(_PLACEHOLDER.fullmatch, words)):
            continue
        asks = any("--yes" in parameter.opts for parameter in command.params)
        words += ["--yes"] * (asks and "--dry-run" not in words)
        result = CliRunner().invoke(
            cli, words, input="From a pipe.", env=environ, catch_exceptions=False
        )
        judges = not {"--check", "--strict"}.isdisjoint(words)
        assert result.exit_code in (0, EXIT_CHECK * judges), (words, result.output)


def _can_run(example):
    """Not what takes a terminal, serves until it is stopped, or needs another server or model."""
    words, variables = example.words, example.environ
    name = command_name(words)
    lasts = name in ("", "serve", "mcp", "demo", "worker") and {"--into", "--once"}.isdisjoint(
        words
    )
    text = " ".join((*words, *variables, *variables.values()))
    return not (lasts or re.search(r"://|\bray\b|RAY_|AWS_|rerank|\blocal\b|LOCAL_", text, re.I))


def _label_recalls():
    for scope in memdeck_json("scopes"):
        if scope["directory"]:
            audit = memdeck_json("audit", "start", "--scope", scope["scope"], "--since", "90d")
            first = [item["item"] for item in audit["items"] if re.match(r"t\d+\.1$", item["item"])]
            memdeck("audit", "label", audit["audit"], *first, "relevant")


def _for_evaluating():
    _label_recalls()
    return {"RUN": lambda: memdeck_json("benchmark-runs", "labels")[0]["runId"]}


def _for_tuning():
    _label_recalls()
    add_learnable_pack(make_deck(".opencode/memory/lancedb"))
    memdeck("tune", "learnable", "--now", "2026-03-01", "--embedder", "builtin")
    return {}


def _for_the_write_path():
    def held():
        memdeck("tool", "memory_ingest", f"text=Guess {next(numbers)}.", "confidence=0.1")
        return memdeck_json("quarantine", "list")[-1]["id"]

    numbers = count()
    return {"ID": held}


def _writing(files):
    def prepare():
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, "utf-8")
        return {}

    return prepare


def _for_openclaw():
    PluginHome.unpack(PRO, Path.home())
    return {}


def _remembered(text="The port is 8080.", *where):
    return memdeck_json("remember", text, *where, "--yes")["changes"][0]["id"]


def _for_erasing():
    _remembered("The password is hunter2-prod.")
    _remembered("Project Osprey starts in May.")
    memdeck("name-scope", "infra", "old-project")
    return {}


def _for_consolidation():
    """Its two ways to settle one pair exclude each other."""
    scope = memdeck_json("show", "7f91c275")["scope"]
    return {"68d8fabd": lambda: _remembered("A close one.", "--scope", scope)}


_PREPARE = {
    "feedback": lambda: {"ID": _remembered},
    "consolidation": _for_consolidation,
    "decommissioning": _for_erasing,
    "erasing": _for_erasing,
    "cron": _writing({"backups/README": ""}),
    "evaluating": _for_evaluating,
    "import-export": _writing(
        {"notes.csv": "text\nDeploys go through staging.\n", "notes/ci.md": "- CI runs nightly.\n"}
    ),
    "openclaw": _for_openclaw,
    "search": _writing({"questions.txt": "how is money stored\n"}),
    "tools": lambda: {"id=3f2a9c1e": lambda: f"id={_remembered()}"},
    "tuning": _for_tuning,
    "write-path": _for_the_write_path,
}
"""What a page takes for granted. Each gives functions that supply the page's placeholders."""


@pages_with("python")
def test_the_python_of_a_page_runs(page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pages_with("py")
def test_a_fragment_of_python_compiles_and_uses_only_public_names(page):
    for block in blocks(page, "py"):
        compile(block, page.name, "exec")
        assert set(re.findall(r"memdeck_core\.(\w+)", block)) <= set(memdeck_core.__all__)


@pages_with("json", "toml")
def test_the_files_of_a_page_parse(page):
    for language, load in (("json", json.loads), ("toml", tomllib.loads)):
        assert all(load(block) for block in blocks(page, language))
