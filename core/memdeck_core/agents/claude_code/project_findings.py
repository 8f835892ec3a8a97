"""Findings about a project's memories as a whole: left behind by a move, or said in CLAUDE.md."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from memdeck_core.actions.scopes import plan_move
from memdeck_core.agents.claude_code.folders import repository_root
from memdeck_core.agents.claude_code.home import ClaudeHome, MemoryFolder
from memdeck_core.agents.claude_code.memory_files import MemoryFile
from memdeck_core.agents.claude_code.projects import ClaudeProject
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.scopes.names import folder_name
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.words import sentences, vocabulary, words

_INSTRUCTION_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")
_IMPORT = re.compile(r"(?<!\S)@([\w./~-]{1,200}\.md)\b")
_EXPLANATION = re.compile(r"^\W{0,4}(?:Why|How to apply):", re.MULTILINE)
_FILLERS = vocabulary("a an the is are be should must always please")
_NEGATIONS = vocabulary("no not never don dont t avoid without")
_FEWEST_WORDS = 3
_SMALLEST_SHARE = 0.7
"""A sentence repeats an instruction only if it has this share of the instruction's words."""


def find_left_behind(context: ScanContext) -> Iterator[Finding]:
    """Find the memories of projects that are no longer where Claude Code knew them."""
    home = context.deck.shared(ClaudeHome)
    home.projects(afresh=True)
    for folder in home.folders():
        if not folder.project or folder.project.folder or not context.covers(folder.scope):
            continue
        ids = context.memories.within([folder.scope])["id"].to_pylist()
        if ids:
            yield _left_behind_finding(context, home, folder.scope, folder.project, ids)


def plan_moves(deck: Deck, moves: Sequence[tuple[str, str]]) -> Plan:
    """Plan to move the memories of the first scope of each pair to the second."""
    plans = [plan_move(deck, scope, to) for scope, to in moves]
    return join_plans(plans, "move", f"Move the memories of {counted(len(plans), 'project')}")


def _left_behind_finding(
    context: ScanContext, home: ClaudeHome, scope: str, project: ClaudeProject, ids: list[str]
) -> Finding:
    places = context.deck.settings.places
    namesake = _namesake(home, places.home, folder_name(project.path))
    destination = namesake or (places.checkout and repository_root(places.checkout))
    fixes = context.removal_fixes(ids, in_bulk=False)
    if destination and home.is_whole:
        about = f"move them to {one_line(str(destination), 100)}"
        move = FindingFix("move", about, plan_moves, [(scope, home.scope_of(destination))], False)
        fixes.insert(0, move)
    name = context.scope_name(scope)
    guess = f" It may be {one_line(str(namesake), 200)} now." if namesake else ""
    return Finding(
        kind="stranded",
        subject=scope,
        scope=scope,
        ids=ids,
        reason=f"No session loads {counted(len(ids), 'memory')}, because the project "
        f"{one_line(project.path, 200)} is gone.{guess} If it was moved or renamed, "
        f"`memdeck move {name} FOLDER` takes its memories along.",
        severity=Severity.MEDIUM if namesake else Severity.LOW,
        certain=False,  # The project may be on a disk that is not mounted.
        weight=len(ids),
        evidence=context.evidence(ids),
        fixes=fixes,
    )


def _namesake(home: ClaudeHome, user_home: Path, name: str) -> Path | None:
    """Return the only project of this name that is known, beside a known one, or near the home."""
    known = {project.folder for project in home.projects().values() if project.folder}
    parents = {user_home, *(folder.parent for folder in known if folder != user_home)}
    with suppress(OSError, ValueError):
        parents.update(user_home.glob("[!.]*/"))
        nearby = {parent / name for parent in parents if (parent / name / ".git").exists()}
        known |= nearby
    namesakes = [folder for folder in known if folder.name == name]
    return namesakes[0] if len(namesakes) == 1 else None


def find_repeats(context: ScanContext) -> Iterator[Finding]:
    """Find memories whose every statement is in the instructions that each session is given."""
    home = context.deck.shared(ClaudeHome)
    for folder in home.folders():
        if not context.covers(folder.scope):
            continue
        instructions = [
            (path, sentence, _telling_words(sentence))
            for path, text in _instructions(home, folder).items()
            for sentence in _statements(text)
        ]
        rows = context.memories.within([folder.scope]).select(["id", "text"])
        for row in rows.to_pylist() if instructions else ():
            fact = _EXPLANATION.split(row["text"])[0]
            matches = _repeated(_statements(fact), instructions)
            if not matches:
                continue
            path, sentence = matches[0]
            says_more = fact != row["text"]
            yield Finding(
                kind="repeat",
                subject=row["id"],
                scope=folder.scope,
                ids=[row["id"]],
                reason=f"It repeats {one_line(str(path), 200)}, which every session is given."
                + (" Only its explanation is not there." if says_more else ""),
                severity=Severity.LOW,
                evidence=[*context.evidence([row["id"]]), EvidenceItem("", path.name, sentence)],
                fixes=context.removal_fixes([row["id"]], in_bulk=not says_more),
            )


def _repeated(
    statements: Sequence[str], instructions: Sequence[tuple[Path, str, frozenset[str]]]
) -> list[tuple[Path, str]]:
    """Return the instruction that each statement repeats, or nothing if any repeats none."""
    matches = []
    for said in map(_telling_words, statements):
        for path, sentence, told in instructions:
            is_most_of_it = said <= told and len(said) >= _SMALLEST_SHARE * len(told)
            if is_most_of_it and len(said) >= _FEWEST_WORDS and _NEGATIONS.isdisjoint(told - said):
                matches.append((path, sentence))
                break
        else:
            return []
    return matches


def _statements(text: str) -> list[str]:
    lines = (line for line in text.splitlines() if not line.startswith("#"))
    return [sentence for line in lines for sentence in sentences(line) if words(sentence)]


def _telling_words(sentence: str) -> frozenset[str]:
    return frozenset(words(sentence.casefold())) - _FILLERS


def _instructions(home: ClaudeHome, folder: MemoryFolder) -> dict[Path, str]:
    """Return the text of each file of instructions that a session is given beside this folder."""
    project = folder.project.folder if folder.project else None
    paths = [home.claude_folder / "CLAUDE.md"] if home.is_whole or project else []
    if project:
        paths += [
            parent / name for parent in (project, *project.parents) for name in _INSTRUCTION_FILES
        ]
    texts: dict[Path, str] = {}
    for path in paths:  # The list grows as imports are found.
        with suppress(OSError, RuntimeError):
            if path.resolve() not in texts and path.is_file():
                text = MemoryFile.parse(path.read_bytes()).text
                texts[path.resolve()] = text
                paths += [path.parent / Path(name).expanduser() for name in _IMPORT.findall(text)]
    return texts
