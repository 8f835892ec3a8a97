"""Credentials that their shape gives away: detect-secrets' rules, and some that it lacks.

Only its patterns are used. Its scanner keeps settings in globals, which threads cannot share,
and can call a vendor to see whether a key is live.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple


class Secret(NamedTuple):
    kind: str
    start: int
    end: int


_RUN = re.compile(r"[A-Za-z0-9_+/=.:-]{20,}")
_REST_OF_A_KEY = re.compile(r"[A-Za-z0-9_+/=-]*(?:\.[A-Za-z0-9_+/=-]{6,})*")
_CONTEXT, _LONGEST_KEY = 60, 2000
_REPLACED_BY_OURS = ("Public IP (ipv4)", "Private Key", "Basic Auth Credentials")
_PREFIXED = re.compile(
    r"(?:sk-|[sr]k_(?:test|live)_|whsec_|github_pat_|gh[pousr]_|xox[a-z]-|xapp-|hf_|npm_|gsk_"
    r"|dop_v1_|shp(?:at|ss|ca)_|dckr_pat_|lin_api_|hv[sb]\.|ya29\.|GOCSPX-|AIza|AGE-SECRET-KEY-)"
    r"(?=[\w-]*[A-Za-z0-9]{12})[A-Za-z0-9_-]{16,}"
)
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?[- ]*|Private-Lines: \d+)"
    r"(?:\s|\\n|(?:Proc-Type|DEK-Info|Version|Comment):[^\n]*)*+"
    r"((?=[a-z]*[A-Z0-9])[A-Za-z0-9+/=]{8,}"
    r"(?:(?:\r?\n[ \t]*|\\n)+[A-Za-z0-9+/=]+(?=[\r\n\\-]|$)| [A-Za-z0-9+/=]{16,}"
    r"| [A-Za-z0-9+/=]+(?= ?-----))*)"
)
_IN_A_URL = re.compile(r"://[^\s:/@]{0,100}:([^\s/]{1,200})@[\w\[]")
_HEADER = re.compile(r"\b(?:[Bb]earer|(?i:authorization: ?(?:basic|token))) +([\w.~+/=-]{12,})")
_PLACEHOLDER = re.compile(
    r"^(?:[$%<{\[(]|\.\.\.|…)|[*•]{3}|x{5}|\byour[-_ ]|[-_]here$|^redacted$|^placeholder$"
    r"|^(?:my|the|db)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token)$",
    re.IGNORECASE,
)
_DOLLAR_IN_A_PASSWORD = re.compile(r"[$%](?=.*[a-z])(?=.*\d)[^{(]")


def known_formats(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        yield from (Secret("private key", *m.span(1)) for m in _PRIVATE_KEY.finditer(text))
    for match in _IN_A_URL.finditer(text):
        if not is_placeholder(match[1]):
            yield Secret("connection string", *match.span(1))
    for run in _RUN.finditer(text):
        if looks_random(run[0]) or run[0].isupper() or _PREFIXED.search(run[0][:_CONTEXT]):
            yield from _vendor_keys(text, run.start(), min(run.end(), run.start() + _LONGEST_KEY))
    for match in _HEADER.finditer(text):
        value = match[1].rstrip(".")
        if looks_random(value) and not is_placeholder(value):
            yield Secret("token", match.start(1), match.start(1) + len(value))


def is_placeholder(value: str) -> bool:
    """Whether it only marks where a secret would go, as `$TOKEN` and `<password>` do."""
    return bool(_PLACEHOLDER.search(value)) and not _DOLLAR_IN_A_PASSWORD.match(value)


def looks_random(value: str) -> bool:
    """Whether some stretch of it mixes digits with letters, or cases, as no word or name does."""
    for part in re.findall(r"[A-Za-z0-9]{8,}", value):
        if len(re.findall(r"\d", part)) >= 2 and not part.isdigit():
            return True
        if len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", part)) >= len(part) / 4 + 0.5:
            return True
    return False


def _vendor_keys(text: str, start: int, end: int) -> Iterator[Secret]:
    """Patterns see only the run and what leads up to it: some are slow on a long line."""
    for kind, pattern in _vendor_patterns():
        for match in pattern.finditer(text, max(0, start - _CONTEXT), end + 1):
            groups = (i for i in range(pattern.groups, 0, -1) if len(match[i] or "") >= 20)
            group = next(groups, 0)
            value = match[group].lstrip(' \t\n=:"')
            first = match.end(group) - len(value)
            if first < start or (text[first - 1 : first].isalnum() and text[first - 1].isascii()):
                continue
            last = min(match.end(group), first + len(text[first:end].rstrip(".:")))
            rest = _REST_OF_A_KEY.match(text, last)
            if rest and not is_placeholder(text[first : rest.end()]):
                yield Secret(kind, first, rest.end())


@cache
def _vendor_patterns() -> tuple[tuple[str, re.Pattern[str]], ...]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    theirs = (
        (kind, pattern)
        for kind, detector in sorted(detectors.items())
        if kind not in _REPLACED_BY_OURS
        for pattern in getattr(detector(), "denylist", ())
    )
    return (*theirs, ("API key", _PREFIXED))
