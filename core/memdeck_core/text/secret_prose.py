"""Credentials that only their context gives away: "the staging password is ...", `TOKEN=...`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from memdeck_core.text.secret_formats import Secret, is_placeholder, looks_random

_PASSWORD = "pass(?:word|wd|phrase|code)|pwd|_pass|密[码碼]|口令"
NAMES = (
    f"{_PASSWORD}|secret|token|key|credential|creds|(?:access|recovery|unseal|backup) code"
    "|密[钥鑰]|金[钥鑰]|令牌"
)

_NAME = re.compile(rf"(?:(?P<password>{_PASSWORD})|{NAMES})s?(?![a-z])", re.IGNORECASE)
_JUDGED = 200
"""A value is judged by this much of it, or a long run of names would take quadratic time."""
_IN_A_VALUE = r"[!#-&(-:<-_a-~]"
_REST_OF_A_VALUE = re.compile(f"{_IN_A_VALUE}*")
_VALUE = (
    r"(?:(?P<quote>[\"'`])(?P<quoted>[^\n]{4,200}?)(?P=quote)"
    rf"|(?P<bare>(?!,){_IN_A_VALUE}{{4,{_JUDGED}}}))"
)
_ASSIGNED = re.compile(rf"(?:_\w{{1,20}})?[\"'\]*]{{0,2}} ?(?P<sign>:=|=>|[=:：])\** *{_VALUE}")
_ADJACENT = re.compile(rf" +\(?{_VALUE}")
_GIVEN_WITH = re.compile(r"\b(?:with|and) password ([^\s,;]{4,200}?)[.,;]?$", re.MULTILINE)
_PIN = re.compile(r"\bPIN\b[^.\n\d]{0,40}?(?: is |[:=] ?)(\d{4,8})\b(?! digit)")
_LINK = re.compile(
    rf"(?=(?:\b(?:is|was|are|to|now|be|becomes|remains|reads)\b:?|: |[：是为為成])\s*{_VALUE})"
)
_SENTENCE_END = re.compile(r"[.;!?] |[\n。；]")
_IS_THE = re.compile(r" (?:is|as) (?:the|our|my|its) (?:[\w-]+ ){0,3}$")
_VALUE_FIRST = re.compile(rf"(?<!\S){_VALUE}{_IS_THE.pattern}")
_LOGIN = re.compile(
    r"(?:\bcurl\b[^\n]{0,200}? (?:-u|--user) ['\"]?[\w.@-]+:|\bmysql\w*\b[^\n]{0,100}? -p"
    r"|\b(?:sshpass|docker login[^\n]{0,80}?) -p ?"
    r"|(?i:\b(?:log ?in|sign ?in|credentials|creds)\b)[^\n.]{0,50}? [\w.@-]+(?: / |:)"
    r"|\b(?:admin|root) / )" + _VALUE
)
_NOT_SECRET_KINDS = re.compile(
    r"(?:public|primary|foreign|cache|idempotency|partition|sort|object|s3|translation|routing"
    r"|design|publishable|host|gpg|pgp|kms|dedup\w*|lock|issue|page|cursor|mon|hot|tur)[ _-]?$",
    re.IGNORECASE,
)
_ABOUT_THE_SECRET = re.compile(
    r"[ _-]?(?:id|name|file|path|hash|fingerprint|length|policy|reset|field|manager|ttl|url|prefix"
    r"|expiry|header|count|limit|rotation|type|ref|bug|fix|form|page)s?(?![a-z])|.*\bcommit\b",
    re.IGNORECASE,
)
_A_NAME_OR_PLACE = re.compile(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|[~.]*/[\w.-]+/|\w+://|arn:|[a-z_][\w.]*[(\[]|--?[a-z-]+$"
    r"|[A-Za-z_]+(?:[./][A-Za-z_-]+\d?)+$|[\w./-]+\.(?:[a-z]{2,4})$|v?\d+(?:[-.:]\d+)+Z?$"
    r"|\d+-?[a-z]+(?:-[a-z]+)*$|pk_|ssh-|SHA256:"
    r"|(?i:argon2|sha-?\d|md5|pbkdf2|base64|aes-?\d|rsa-?\d|ed25519|utf-?8|[hre]s\d{3}|1password"
    r"|oauth2|auth0|x509)"
)
_NOT_A_VALUE = re.compile(r"(?i:true|false|null|none|nil|string|required|optional|undefined)$")
_TALK_OF_PASSWORDS = re.compile(
    r"^(?:auth\w*|login|reset|hash|field|rule|prompt|manager|polic|change|only|pair|input|form)"
    r"|(?:ion|ing|ed|ity|ery|s|th|ge|ly)$|^[A-Z_]+$|^[`'\"]"
)
_REACH = 70
_CLOSING = ".,:)]}"


def stated_secrets(text: str) -> Iterator[Secret]:
    covered = 0
    for name in _NAME.finditer(text):
        if name.end() + _JUDGED < covered:
            continue
        before = text[max(0, name.start() - 20) : name.start()]
        if name[0].lower().startswith(("key", "token")) and _NOT_SECRET_KINDS.search(before):
            continue
        if secret := next(_values_of(text, name), None):
            covered = max(covered, secret.end)
            yield secret
    for match in (*_GIVEN_WITH.finditer(text), *_PIN.finditer(text)):
        if not (is_placeholder(match[1]) or _TALK_OF_PASSWORDS.search(match[1])):
            yield Secret("password", *match.span(1))
    covered = 0
    for match in _LOGIN.finditer(text):
        if match.end() > covered and (secret := _judged(match, "password")):
            covered = secret.end
            yield secret


def _values_of(text: str, name: re.Match[str]) -> Iterator[Secret]:
    kind, after = "password" if name["password"] else "key or token", name.end()
    if _ABOUT_THE_SECRET.match(text, after, after + 12):
        return
    if assigned := _ASSIGNED.match(text, after):
        sure = assigned["sign"] == "=" or bool(assigned["quote"])
        if secret := _judged(assigned, kind, sure=sure):
            yield secret
    if (adjacent := _ADJACENT.match(text, after)) and (secret := _judged(adjacent, kind)):
        yield secret
    stop = _SENTENCE_END.search(text, after, after + _REACH)
    reach = stop.start() if stop else after + _REACH
    for link in _LINK.finditer(text, after, reach + 400):
        if link.start() > reach or _ABOUT_THE_SECRET.match(text, after, link.start()):
            break
        if secret := _judged(link, kind, sure=bool(link["quote"]) and _is(link)):
            yield secret
    lead = max(0, name.start() - 160), name.start()
    leading = _IS_THE.search(text, *lead) and _VALUE_FIRST.search(text, *lead)
    if leading and (secret := _judged(leading, kind)):
        yield secret


def _is(link: re.Match[str]) -> bool:
    return link.string.startswith(("is", "是", "为", "為"), link.start())


def _judged(match: re.Match[str], kind: str, *, sure: bool = False) -> Secret | None:
    """The match's value, if it could be one. With `sure`, a password may be a plain word."""
    group = "quoted" if match["quote"] else "bare"
    value = match[group] if match["quote"] else match[group].rstrip(_CLOSING)
    if not _is_plausible(value, kind, sure):
        return None
    start = match.start(group)
    if not match["quote"] and (whole := _REST_OF_A_VALUE.match(match.string, start)):
        value = whole[0].rstrip(_CLOSING)
    return Secret(kind, start, start + len(value))


@lru_cache(maxsize=64)
def _is_plausible(value: str, kind: str, sure: bool) -> bool:
    """Cached, since names that stand close together all lead to the same values."""
    if is_placeholder(value) or _A_NAME_OR_PLACE.match(value) or _NOT_A_VALUE.match(value):
        return False
    if kind == "password":
        return len(value) >= 4 and (sure or _unlike_a_word(value))
    return len(value) >= 12 and " " not in value and looks_random(value)


def _unlike_a_word(value: str) -> bool:
    if len(value) < 6 or " " in value:
        return False
    return bool(re.search(r"\d|[!@#$%^&*+?~].|\w[!@#$%^&*]$|(?:[a-z]{3,}-){3}", value)) or (
        looks_random(value)
    )
