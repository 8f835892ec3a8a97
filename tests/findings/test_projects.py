"""Memories that their project has outgrown, and scopes that it can no longer reach."""

import json
import shutil
import subprocess

import pytest

from memdeck_core import findings, journal, scopes
from tests.support.conversations import converse
from tests.support.stores import add_memories, fingerprint, make_deck

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

MAKEFILE = ".PHONY: test lint\ntest:\n\tpytest\n\nlint:\n\truff check\n\nbuild-%:\n\tcc $*\n"


class Project:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--quiet")

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-C", self.folder, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject, files):
        """Write the files, delete those whose text is None, and return the commit's short hash."""
        for name, text in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", subject)
        return self.git("rev-parse", "--short", "HEAD")


def package(**scripts):
    return json.dumps({"scripts": scripts, "private": True}, indent=2)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "shop")
    files = {
        "src/retry.py": "TRIES = 3\n" * 20,
        "src/cart/totals.py": "def total(): ...",
        "scripts/create-db.sh": "createdb shop",
        "Makefile": MAKEFILE,
        "package.json": package(dev="vite", e2e="playwright test", check="tsc"),
        ".gitignore": "src/generated/\n",
    }
    project.commit("Start", files)
    monkeypatch.chdir(project.folder)
    return project


def remember(tmp_path, *texts):
    deck = make_deck(tmp_path / "store")
    add_memories(deck, *texts, scope=scopes.current_scope(deck))
    return deck


def found(deck, kind="stale"):
    return findings.scan_all(deck, None, kinds=[kind]).open


def test_a_removal_is_reported_with_its_commit_and_never_fixed_in_bulk(project, tmp_path):
    commit = project.commit("Seed from fixtures", {"scripts/create-db.sh": None})
    deck = remember(tmp_path, "Run ./scripts/create-db.sh before the tests.")
    before = fingerprint(project.folder)

    [finding] = found(deck)

    assert finding.reason == (
        f"It names the file scripts/create-db.sh, which commit {commit} removed."
    )
    assert finding.certain
    assert "Seed from fixtures" in finding.evidence[1].text
    assert finding.fixes[0].verb == "edit"
    assert findings.plan_fix(deck, [finding]).is_empty
    assert fingerprint(project.folder) == before


def test_a_renamed_file_script_or_target_gets_its_new_name(project, tmp_path):
    changes = {
        "src/retry.py": None,
        "src/backoff.py": "TRIES = 3\n" * 20,
        "Makefile": MAKEFILE.replace("lint", "style"),
        "package.json": package(dev="vite", browser="playwright test", check="tsc"),
    }
    project.commit("Rename things", changes)
    deck = remember(
        tmp_path,
        f"Retries are set in {project.folder}/src/retry.py.",
        "The e2e tests run with `npm run e2e`.",
        "To lint, run make lint.",
    )

    journal.apply(deck, findings.plan_fix(deck, found(deck)))

    assert sorted(deck.memories().within()["text"].to_pylist()) == [
        f"Retries are set in {project.folder}/src/backoff.py.",
        "The e2e tests run with `npm run browser`.",
        "To lint, run make style.",
    ]
    assert found(deck) == []


def test_a_replaced_script_is_not_taken_for_a_renamed_one(project, tmp_path):
    project.commit("Swap", {"package.json": package(dev="vite", docs="typedoc", check="tsc")})
    [finding] = found(remember(tmp_path, "Use `npm run e2e` before a release."))
    assert finding.reason.endswith("removed.")


@pytest.mark.parametrize("has_history", [True, False])
def test_what_git_never_knew_is_only_likely_stale(project, tmp_path, has_history):
    if not has_history:
        shutil.rmtree(project.folder / ".git")
        project.git("init", "--quiet")
    deck = remember(tmp_path, "See `src/policy.go`.", "Ship with `make ship`.", "npm run seed")
    assert [finding.label for finding in found(deck)] == ["likely stale"] * 3


def test_names_that_are_there_or_are_not_the_projects_are_left_alone(project, tmp_path):
    project.commit("Drop it", {"src/retry.py": None})
    deck = remember(
        tmp_path,
        "Totals are in cart/totals.py, that is totals.py, under src/cart.",
        "Run make test, `make build-arm` and `npm run dev`; make sure to pnpm install first.",
        "We removed src/retry.py, since the client retries by itself.",
        "Create src/tax.py for the tax rules.",
        "The client is built into src/generated/api.py.",
        "Read https://example.invalid/src/guide.html, /etc/shop/app.conf and ~/src/notes.md.",
        "We use Node.js and/or Vue.js, with tests in src/**/*.spec.ts and src/<name>/index.ts.",
        "The other repository keeps it in deploy/values.yaml, or in ../src/other.py.",
    )
    assert found(deck) == []


def test_no_program_that_the_project_names_is_run(project, tmp_path):
    project.commit(
        "Drop it", {"src/retry.py": None, "Makefile": "test:\n", ".gitattributes": "* diff=own"}
    )
    witness = tmp_path / "ran"
    for setting in ("core.fsmonitor", "core.pager", "diff.external", "diff.own.textconv"):
        project.git("config", setting, f"touch {witness}; cat")
    deck = remember(tmp_path, "See src/retry.py.", "Run make lint.", "See src/none.py.")

    assert len(found(deck)) == 3
    assert not witness.exists()


def test_a_scope_that_a_changed_remote_has_stranded_is_moved(project, tmp_path, home):
    project.git("remote", "add", "origin", "git@example.invalid:old/shop.git")
    deck = remember(tmp_path, "Prices are kept in cents.")
    old_scope = scopes.current_scope(deck)
    converse(
        deck, home, "ses_1", [("Prices?", "Cents.")], scope=old_scope, folder=str(project.folder)
    )
    assert found(deck, "stranded") == []

    project.git("remote", "set-url", "origin", "git@example.invalid:new/shop.git")
    deck = make_deck(tmp_path / "store")
    [finding] = found(deck, "stranded")
    journal.apply(deck, findings.plan_fix(deck, [finding], singly=True))

    assert finding.scope == old_scope
    assert deck.memories().within()["scope"].to_pylist() == [scopes.current_scope(deck)]
    assert found(deck, "stranded") == []
