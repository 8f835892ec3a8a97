"""Findings about memories that their project has outgrown, or can no longer reach."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from memdeck_core.actions.memories import plan_edits
from memdeck_core.actions.scopes import plan_move
from memdeck_core.adapter.transcripts import NO_REPOSITORY
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.findings.project_files import NameKind, ProjectFiles, Removal
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.scopes.catalog import ScopeInfo, list_scopes
from memdeck_core.scopes.names import is_folder, scope_of_existing_folder
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.secrets import mask

_MAX_CHARS_READ = 20_000
_MAX_NAMES_IN_A_REASON = 3

_COULD_NAME_SOMETHING = r"\w\.[A-Za-z]|\w/\w|make |npm |yarn |bun "
_NAME_START = r"(?<![\w/.@~$:*<>{}\\-])"
_NAME_END = r"(?![\w/*<>{}(-]|\.\w)"
_PATH_NAME = r"(?:[\w.-]{1,80}/){0,12}[\w.-]{0,80}\w"
_PATH = re.compile(
    rf"{_NAME_START}(?:\./)?(?P<name>{_PATH_NAME}){_NAME_END}",
    re.ASCII,
)
_HAS_EXTENSION = re.compile(r"\w\.[A-Za-z]\w{0,7}$")
_COMMANDS = {
    NameKind.SCRIPT: re.compile(r"\b(?:npm|pnpm|yarn|bun) (?P<run>run )?(?P<name>\w[\w:-]{0,80})"),
    NameKind.TARGET: re.compile(
        r"(?P<run>`|\$ |\b[Rr]un )?\bmake (?P<name>\w[\w-]{0,80})(?![\w=/-])"
    ),
}
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n|。")
_EXPECTS_ABSENCE = re.compile(
    r"\b(?:remov|delet|renam|replac|mov|dropp|retir|creat|generat)(?:e|ed|es|ing)\b"
    r"|\b(?:no longer|used to|formerly|previously|gone|there is no|does ?n[o']t exist"
    r"|add an?|will|plan(?:ned)?|todo|for example|such as)\b|\be\.g\.",
    re.IGNORECASE,
)
"""A sentence with such a word tells of the past or the future, and not of what is there."""


class Mention(NamedTuple):
    """A name in a memory that may be that of a file, a script or a make target."""

    kind: NameKind
    name: str
    is_explicit: bool
    """False for what could be an ordinary word, as in "make sure" or "and/or"."""


class _LostName(NamedTuple):
    """A mention of something that the project lacks, and the commit to blame, if one is known."""

    mention: Mention
    removal: Removal | None


def find_stale(context: ScanContext) -> Iterator[Finding]:
    """Find memories that name a file, a script or a make target that their project has lost."""
    for scope, folder in _existing_projects(context):
        project = ProjectFiles(folder)
        rows = context.memories.within([scope.scope]).select(["id", "scope", "text"])
        rows = rows.filter(pc.match_substring_regex(rows["text"], _COULD_NAME_SOMETHING))
        lost_by_mention: dict[Mention, _LostName | None] = {}
        for row in rows.to_pylist():
            mentions = _mentions(row["text"], folder)
            for mention in mentions:
                if mention not in lost_by_mention:
                    lost_by_mention[mention] = _if_lost(project, mention)
            lost = [name for name in map(lost_by_mention.get, mentions) if name]
            if lost:
                yield _stale_finding(context, project, row, lost)


def _existing_projects(context: ScanContext) -> Iterator[tuple[ScopeInfo, Path]]:
    """Yield each scanned scope that has active memories and whose folder is on this machine."""
    not_projects = (NO_REPOSITORY, str(context.deck.settings.places.home))
    for scope in list_scopes(context.deck):
        folder = scope.directory
        is_wanted = scope.active and context.covers(scope.scope)
        if is_wanted and folder and folder not in not_projects and is_folder(folder):
            yield scope, Path(folder)


def _mentions(text: str, folder: Path) -> list[Mention]:
    """Return the names in those sentences of a text that say what the project has."""
    relative_text = text[:_MAX_CHARS_READ].replace(f"{folder}/", "./")
    mentions = []
    for sentence in _SENTENCE_END.split(relative_text):
        found = []
        for match in _PATH.finditer(sentence):
            name = match["name"]
            has_extension = bool(_HAS_EXTENSION.search(name))
            if (has_extension or "/" in name) and ".." not in name:
                is_explicit = has_extension or match[0].startswith("./")
                found.append(Mention(NameKind.FILE, name, is_explicit))
        for kind, command in _COMMANDS.items():
            for match in command.finditer(sentence):
                found.append(Mention(kind, match["name"], bool(match["run"])))
        if found and not _expects_absence(sentence, found):
            mentions += found
    return list(dict.fromkeys(mentions))


def _expects_absence(sentence: str, mentions: Sequence[Mention]) -> bool:
    """Return whether the sentence's own words, and not a name such as "create.sh", say so."""
    for mention in mentions:
        sentence = sentence.replace(mention.name, " ")
    return bool(_EXPECTS_ABSENCE.search(sentence))


def _if_lost(project: ProjectFiles, mention: Mention) -> _LostName | None:
    """Return the mention as lost, unless the project has it or may never have had it."""
    if project.has(mention.kind, mention.name):
        return None
    removal = project.removal(mention.kind, mention.name)
    is_expected = mention.is_explicit and project.would_have(mention.kind, mention.name)
    if removal is None and not is_expected:
        return None
    if mention.kind is NameKind.FILE and project.ignores(mention.name):
        return None
    return _LostName(mention, removal)


def _stale_finding(
    context: ScanContext, project: ProjectFiles, row: Row, lost: Sequence[_LostName]
) -> Finding:
    memory_id = row["id"]
    fixes = [context.edit_fix(memory_id), *context.removal_fixes([memory_id], in_bulk=False)]
    new_names = {
        name.mention: name.removal.new_name
        for name in lost
        if name.removal
        and name.removal.new_name
        and project.has(name.mention.kind, name.removal.new_name)
    }
    if new_names:
        items = [(memory_id, new_names)]
        fixes.insert(0, FindingFix("rename", "write the new name", _plan_renames, items))
    commits = dict.fromkeys(name.removal.commit for name in lost if name.removal)
    return Finding(
        kind="stale",
        subject=memory_id,
        scope=row["scope"],
        ids=[memory_id],
        reason=mask(" ".join(map(_what_happened, lost[:_MAX_NAMES_IN_A_REASON]))),
        severity=Severity.MEDIUM,
        certain=any(name.removal and name.mention.is_explicit for name in lost),
        weight=len(lost),
        evidence=[
            EvidenceItem(memory_id, "memory", row["text"]),
            *(
                EvidenceItem("", "commit", commit)
                for commit in list(commits)[:_MAX_NAMES_IN_A_REASON]
            ),
        ],
        fixes=fixes,
    )


def _what_happened(lost: _LostName) -> str:
    thing = f"the {lost.mention.kind} {lost.mention.name}"
    if lost.removal is None:
        return f"It names {thing}, which the project does not have."
    commit_hash = lost.removal.commit.split()[0]
    if lost.removal.new_name:
        new_name = one_line(lost.removal.new_name, 200)
        return f"It names {thing}, which commit {commit_hash} renamed to {new_name}."
    return f"It names {thing}, which commit {commit_hash} removed."


def _plan_renames(deck: Deck, items: Sequence[tuple[str, dict[Mention, str]]]) -> Plan:
    edits = []
    for memory_id, new_names in items:
        text = deck.memories().find(memory_id).text
        for mention, new_name in new_names.items():
            text = _with_new_name(text, mention, new_name)
        edits.append((memory_id, text))
    return plan_edits(deck, edits)


def _with_new_name(text: str, mention: Mention, new_name: str) -> str:
    """Replace the name where it is used as the mention was, and not as an ordinary word."""

    def replace(match: re.Match[str]) -> str:
        if match["name"] != mention.name:
            return match[0]
        return match[0].removesuffix(mention.name) + new_name

    if mention.kind in _COMMANDS:
        return _COMMANDS[mention.kind].sub(replace, text)
    is_whole_path = "/" in mention.name
    start = r"(?<![\w.-])" if is_whole_path else _NAME_START
    return re.sub(rf"{start}(?P<name>{re.escape(mention.name)}){_NAME_END}", replace, text)


def find_stranded(context: ScanContext) -> Iterator[Finding]:
    """Find scopes whose folder now has another scope, as it does after its git remote changes."""
    for scope, folder in _existing_projects(context):
        present_scope = scope_of_existing_folder(context.deck, str(folder))
        if present_scope in (None, scope.scope):
            continue
        ids = context.memories.within([scope.scope])["id"].to_pylist()
        moves = [(scope.scope, present_scope)]
        yield Finding(
            kind="stranded",
            subject=f"{scope.scope} {present_scope}",
            scope=scope.scope,
            ids=ids,
            reason=f"{context.deck.agent.title} no longer recalls {counted(len(ids), 'memory')}, "
            f"because {one_line(str(folder), 200)} now has another scope. "
            "A changed git remote does that.",
            severity=Severity.HIGH,
            certain=False,  # The folder could also hold another project by now.
            weight=len(ids),
            evidence=context.evidence(ids),
            fixes=[FindingFix("move", "move them to the present scope", _plan_moves, moves)],
        )


def _plan_moves(deck: Deck, moves: Sequence[tuple[str, str]]) -> Plan:
    plans = [plan_move(deck, scope, to) for scope, to in moves]
    return join_plans(plans, "move", f"Move {counted(len(plans), 'scope')}")
