"""The index of a folder of memories, `MEMORY.md`: what each line is, and how much of it is loaded.

A line such as `- [Title](file.md) — hook` is a pointer, and belongs to the memory in that file.
Facts that are written straight into the index are its notes, and together count as one memory.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import PurePath
from urllib.parse import quote, unquote

from memdeck_core.agents.claude_code.memory_files import FRONT_MATTER

MAX_LINES = 200
MAX_CHARACTERS = 25_000
"""A session is given the index up to whichever of these limits comes first."""

_LINK = re.compile(
    r"\[(?P<title>(?:[^\[\]\n]|\[[^\[\]\n]{0,300}\]){0,500}+)\]"
    r"\(<?(?P<target>(?:[^()<>#\n]|\([^()\n]{0,80}\)){1,500}?\.md)(?:#[^()\s>]*+)?>?"
    r'(?: "[^"\n]*+")?\)'
)
_BARE_NAME = re.compile(
    r"(?P<title>)(?:\[\[(?P<wiki>[^\[\]|\n]{1,200})\]\]|`?(?<![\w./~-])(?P<target>[\w./~-]{1,300}\.md)\b`?)"
)
_CODE = re.compile(r"(?<!\[)`[^`\n]*+`(?!\])")
_HEADING = re.compile(r"#{1,6}(?:\s|$)")
_WORD = re.compile(r"[^\W_]+")
_SEPARATOR = re.compile(r"\s*+[,;·|/]\s*+")
_HOOK = re.compile(r"[*_\s]*+[—–:-]++\s*+(?P<hook>[^\r\n]+)")
_MOST_WORDS_BEFORE_A_POINTER = 4
_LONGEST_LINE_SEARCHED = 20_000


@dataclass(frozen=True)
class IndexLink:
    """A link in a line, or a file's bare name."""

    name: str
    """The file that it names, relative to the folder if it lies there."""
    title: str
    start: int
    end: int
    is_markdown: bool


def links_in(line: str, folder: str = "") -> list[IndexLink]:
    """Return a line's links to Markdown files, other than those on the web. Code has none."""
    line = line[:_LONGEST_LINE_SEARCHED]
    links = []
    without_code = _CODE.sub(_blank, line)
    for match in _LINK.finditer(without_code):
        if "://" not in match["target"]:
            name = _relative(unquote(match["target"]), folder)
            links.append(IndexLink(name, line[slice(*match.span("title"))], *match.span(), True))
    for match in _BARE_NAME.finditer(_LINK.sub(_blank, line)):
        name = match["target"] or match["wiki"].removesuffix(".md") + ".md"
        links.append(IndexLink(_relative(name, folder), "", *match.span(), False))
    return sorted(links, key=lambda link: link.start)


def link_to(name: str, title: str) -> str:
    """Return a link to a memory's file."""
    plain_title = re.sub(r"[\[\]]", "", title)
    target = re.sub(r"[\s()<>#%]", lambda match: quote(match[0]), name)
    return f"[{plain_title}]({target})"


def pointer_line(name: str, title: str, hook: str) -> str:
    """Return the line that Claude Code would write for a memory."""
    return f"- {link_to(name, title)} — {hook}\n"


def hook_of(line: str) -> str:
    """Return what a pointer says of its memory, after the link."""
    links = links_in(line)
    match = _HOOK.match(line, links[0].end) if links else None
    return match["hook"] if match else ""


def is_pointer(line: str) -> bool:
    """Return whether a line is about one file and nothing else, so that it goes with that file."""
    links = links_in(line)
    if not links or _HEADING.match(line):
        return False
    has_other_links = any(link.is_markdown and link.name != links[0].name for link in links)
    words_before = _WORD.findall(line[: links[0].start])
    return not has_other_links and len(words_before) <= _MOST_WORDS_BEFORE_A_POINTER


def without_links(line: str, names: Collection[str], folder: str = "") -> str:
    """Return a line as it should read once these files are gone. A pointer to one goes whole."""
    links = links_in(line, folder)
    if is_pointer(line) and links[0].name in names:
        return ""
    for link in reversed(links):
        if link.name in names and link.is_markdown:
            separator = _SEPARATOR.match(line, link.end)
            is_in_a_list = separator and line[separator.end() :].startswith("[")
            line = (
                line[: link.start]
                + line[separator.end() if separator and is_in_a_list else link.end :]
            )
    return line if _WORD.search(line) else ""


def is_remainder_of(line: str, original: str) -> bool:
    """Return whether `line` is what `without_links` left of `original`."""
    names = {link.name for link in links_in(original)} - {link.name for link in links_in(line)}
    return bool(names) and line.strip() == without_links(original, names).strip() != ""


class Index:
    """The lines of one index, with their endings. Positions count from 0."""

    def __init__(self, lines: Sequence[str], names: Collection[str], folder: str = "") -> None:
        """`names` are the files of the folder's memories, and `folder` is its path."""
        self.lines = lines
        self._names = names
        self._folder = folder

    @cached_property
    def counted(self) -> list[int]:
        """The lines that count towards the limits, as front matter and comments do not."""
        front_matter = FRONT_MATTER.match("".join(self.lines))
        first = len(split_lines(front_matter[0])) if front_matter else 0
        positions = []
        is_in_comment = False
        last_closing = max((at for at, line in enumerate(self.lines) if "-->" in line), default=-1)
        for position, line in enumerate(self.lines[first:], first):
            is_in_comment |= line.lstrip().startswith("<!--") and position <= last_closing
            if not is_in_comment or line.partition("-->")[2].strip():
                positions.append(position)
            is_in_comment = is_in_comment and "-->" not in line
        filled = [position for position in positions if self.lines[position].strip()]
        return [each for each in positions if filled[0] <= each <= filled[-1]] if filled else []

    @cached_property
    def loaded(self) -> list[int]:
        """The lines that a session is given."""
        positions: list[int] = []
        length = -1  # The last line break does not count.
        for position in self.counted[:MAX_LINES]:
            length += len(self.lines[position].removesuffix("\n")) + 1
            if length > MAX_CHARACTERS and positions:
                break
            positions.append(position)
        return positions

    @property
    def cut_off(self) -> list[int]:
        """The lines that a session is not given, for want of room."""
        return self.counted[len(self.loaded) :]

    @cached_property
    def links(self) -> dict[int, list[IndexLink]]:
        """The links of each line that counts, outside blocks of code."""
        links = {}
        is_in_code = False
        for position in self.counted:
            line = self.lines[position]
            is_in_code ^= line.lstrip().startswith("```")
            links[position] = [] if is_in_code else links_in(line, self._folder)
        return links

    @cached_property
    def lines_by_name(self) -> dict[str, list[int]]:
        """For each file, whether or not it exists, the lines that link or point to it."""
        positions: dict[str, list[int]] = {}
        for position, links in self.links.items():
            leading = links[:1] if links and is_pointer(self.lines[position]) else []
            for name in {link.name for link in links if link.is_markdown or link in leading}:
                positions.setdefault(name, []).append(position)
        return positions

    def loaded_names(self) -> set[str]:
        """Return the files that a loaded line names, in a link or in passing."""
        return {link.name for position in self.loaded for link in self.links[position]}

    @cached_property
    def notes(self) -> list[int]:
        """The lines that are found only here: facts, dead pointers, and the headings over them."""
        positions = []
        for section in self.sections():
            is_only_notes = not any(map(self._is_about_files, section))
            for is_about_files, run in groupby(section, self._is_about_files):
                if not is_about_files:
                    positions += self._notes_in(list(run), with_heading=is_only_notes)
        filled = [position for position in positions if self.lines[position].strip()]
        return [position for position in positions if position <= filled[-1]]

    def sections(self) -> Iterator[list[int]]:
        """Yield the lines from each heading up to the next."""
        section: list[int] = []
        for position in self.counted:
            if _HEADING.match(self.lines[position]) and section:
                yield section
                section = []
            section.append(position)
        yield section

    def text_of(self, positions: Sequence[int]) -> str:
        """Return some lines as one text."""
        return "\n".join(self.lines[position].rstrip("\r\n") for position in positions)

    def _is_about_files(self, position: int) -> bool:
        """Return whether a line is a pointer to a memory, or little more than a list of links."""
        links = self.links[position]
        line = self.lines[position]
        if links and is_pointer(line):
            return links[0].name in self._names
        other_words = _WORD.findall(_LINK.sub("", line)) if links else []
        has_live_link = any(link.name in self._names for link in links)
        return has_live_link and len(other_words) <= _MOST_WORDS_BEFORE_A_POINTER

    def _notes_in(self, run: list[int], *, with_heading: bool) -> list[int]:
        facts = [
            position
            for position in run
            if _WORD.search(self.lines[position]) and not _HEADING.match(self.lines[position])
        ]
        if not facts:
            return []
        if with_heading:
            return run
        return [position for position in run if facts[0] <= position <= facts[-1]]


def split_lines(content: str) -> list[str]:
    """Split at line feeds alone, as Claude Code does, and keep them."""
    return re.findall(r"[^\n]*\n|[^\n]+", content)


def _relative(target: str, folder: str) -> str:
    """Return a link's target without the folder's own path, however the link spells that."""
    path = posixpath.normpath(target.strip())
    ending = "/".join(PurePath(folder).parts[-2:])
    _, is_inside, name = path.partition(f"/{ending}/")
    return name if folder and is_inside else path


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])
