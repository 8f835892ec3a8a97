"""The rules that recognise a credential, by its shape or by the words around it.

`secrets_by_format` knows the shapes of vendors' keys, from detect-secrets and from some patterns
that it lacks. Only its patterns are used: its scanner keeps settings in globals, which threads
cannot share, and can call a vendor to see whether a key is live.

`secrets_by_context` finds what only its context gives away, as in "the staging password is ...".
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from memdeck_core.text.patterns import regex

LIKELY_KEY = "what looks like a key or password"
"""The kind of a secret that only its form gives away, and which may be a mere id."""

# Shapes that give a credential away.
_RUN = regex(r"[A-Za-z0-9_+/=.:-]{20,}")
_SCOPE_ID = regex(r"project:(?:local:)?[0-9a-f]{16}[.:]?")
_REST_OF_A_KEY = regex(r"[A-Za-z0-9_+/=-]*(?:\.[A-Za-z0-9_+/=-]{6,})*")
_CHARS_BEFORE_A_KEY = 60
_MAX_KEY_CHARS = 2000
_REPLACED_BY_OURS = ("Public IP (ipv4)", "Private Key", "Basic Auth Credentials")
_PREFIXED = regex(
    r"(?:sk-|[sr]k_(?:test|live)_|whsec_|github_pat_|gh[pousr]_|xox[a-z]-|xapp-|hf_|npm_|gsk_"
    r"|glpat-|dop_v1_|shp(?:at|ss|ca)_|dckr_pat_|lin_api_|hv[sb]\.|ya29\.|GOCSPX-|AIza|AGE-SECRET-KEY-)"
    r"(?=[\w-]*[A-Za-z0-9]{12})[A-Za-z0-9_-]{16,}"
)
_PRIVATE_KEY = regex(
    r"(?:BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?[- ]*|Private-Lines: \d+)"
    r"(?:\s|\\n|(?:Proc-Type|DEK-Info|Version|Comment):[^\n]*)*+"
    r"((?=[a-z]*[A-Z0-9])[A-Za-z0-9+/=]{8,}"
    r"(?:(?:\r?\n[ \t]*|\\n)+[A-Za-z0-9+/=]+(?=[\r\n\\-]|$)| [A-Za-z0-9+/=]{16,}"
    r"| [A-Za-z0-9+/=]+(?= ?-----))*)"
)
_UNKNOWN_KEY = regex(r"([A-Za-z]{2,10}(?:[-_][a-z\d]{1,8}){0,2})[-_.]([A-Za-z\d]{24,200})")
_PREFIX_OF_AN_ID = regex(
    r"(?i:ses|sess|msg|prt|req|toolu|call|run|evt|cus|sub|pi|ch|in|acct|price|prod|pk|pub|file|org"
    r"|user|usr|id|asst|thread|resp|chatcmpl|dpl|prj|team|sha\d*|md5|trace|span|commit|build|job"
    r"|order|txn?|index|main|chunk)(?:[-_]|$)"
)
_LICENCE_KEY = regex(r"\b(?=[A-Z-]*\d)(?=[\d-]*[A-Z])[A-Z\d]{5}(?:-[A-Z\d]{5}){3,}\b")
_IN_A_URL = regex(r"://[^\s:/@]{0,100}:([^\s/]{1,200})@[\w\[]")
_KEY_IN_A_URL = regex(r"://([A-Za-z\d_-]{24,200})@\w")
_HEADER = regex(
    r"(?:\b(?:[Bb]earer|(?i:authorization: ?(?:basic|token))) +"
    r"|(?i:-auth: ?|[?&]sig(?:nature)?=|cookie: ?[\w.-]{1,40}=))([\w.~+/=%-]{12,})"
)
_PLACEHOLDER = regex(
    r"^(?:[$%<{\[(\\]|\.\.\.|…|\.[*+]|\^)|^A[KS]IA\w{9}EXAMPLE$|EXAMPLEKEY$|^change[-_]?me$"
    r"|[*•]{3}|x{5}|\byour[-_ ]|[-_]here$|^redacted$|^placeholder$"
    r"|^(?:my|the|db)?[-_]?(?:pass(?:word|wd)?|pwd?|secret|token)$",
    re.IGNORECASE,
)
_DOLLAR_IN_A_PASSWORD = regex(r"[$%](?=.*[a-z])(?=.*\d)[^{(]")

# Words that introduce a credential.
_PASSWORD = (
    "pass(?:word|wd|phrase|code|wort)|pwd|(?:_|\\b|store|key)pass\\b|\\bpw\\b"
    "|kennwort|contraseña|mot de passe|senha|пароль"
    "|密[码碼]|口令|パスワード|パスフレーズ|暗証番号|비밀번호"
)
NAMES = (
    f"{_PASSWORD}|(?:totp|2fa) seed|appid"
    "|secret|token|key|credential|creds|(?:access|recovery|unseal|backup) code"
    "|schlüssel|geheimnis|clave|secreto|密[钥鑰]|金[钥鑰]|令牌|キー|トークン|シークレット"
)
"""What people call a secret, as a pattern."""
_NAME = regex(rf"(?<!\b1)(?:(?P<password>{_PASSWORD})|{NAMES})s?(?![a-z])", re.IGNORECASE)
_JUDGED_CHARS = 200
"""A value is judged by this much of it, or a long run of names would take quadratic time."""
_IN_A_VALUE = r"[!#-&(-:<-_a-~]"
_REST_OF_A_VALUE = regex(f"{_IN_A_VALUE}*")
_VALUE = (
    r"(?:(?P<quote>[\"'`]|(?P<opening>[„“«「]))(?P<quoted>[^\n]{4,200}?)"
    r"(?(opening)[“”»」]|(?P=quote))"
    rf"|(?P<bare>(?!,){_IN_A_VALUE}{{4,{_JUDGED_CHARS}}}))"
)
_ASSIGNED = regex(rf"(?:_\w{{1,20}})?[\"'\]*]{{0,2}} ?(?P<sign>:=|=>|[=:：])\** *{_VALUE}")
_ADJACENT = regex(rf" +\(?{_VALUE}")
_GIVEN_WITH = regex(r"\b(?:with|and) password ([^\s,;]{4,200}?)[.,;]?$", re.MULTILINE)
_SEED_PHRASE = regex(
    r"(?i:(?:recovery|seed) phrase|mnemonic)[^.\n:]{0,40}?(?::| is) \W?"
    r"((?:[a-z]{3,8} ){11,23}[a-z]{3,8})"
)
_PIN = regex(
    r"\b(?:PIN|(?<=[Mm]y )pin|(?<=[Tt]he )pin)\b[^.\n\d]{0,40}?(?: is |[:=] ?)(\d{4,8})\b(?! digit)"
)
_LINK = regex(
    r"(?=(?:(?:\b(?:is|was|are|to|now|be|becomes|remains|reads|ist|lautet|auf|es|est|é)|'s)\b:?"
    rf"|: |[：是为為成はを는]了?)\s*{_VALUE})"
)
_SENTENCE_END = regex(r"[.;!?] |[\n。；]")
_IS_THE = regex(r" (?:is|as) (?:the|our|my|its) (?:[\w-]+ ){0,3}$")
_VALUE_FIRST = regex(rf"(?<!\S){_VALUE}{_IS_THE.pattern}")
_LOGIN = regex(
    r"(?:\bcurl\b[^\n]{0,200}? (?:-u|--user) ['\"]?[\w.@-]+:|\bmysql\w*\b[^\n]{0,100}? -p"
    r"|\b(?:sshpass|docker login[^\n]{0,80}?) -p ?|\bredis-cli\b[^\n]{0,80}? -a "
    r"|(?i:\b(?:log ?in|sign ?in|credentials|creds)\b)[^\n.]{0,50}? [\w.@-]+(?: / |:)"
    r"|\b(?:admin|root) / )" + _VALUE
)
_USED_TO_LOG_IN = regex(r"(?<!\S)([A-Za-z\d]{24,200}) (?=to |for )")
_LOGGING_IN = regex(r"authenticat|authori[sz]|(?:log|sign) ?in")
_PASSWORD_SHAPE = regex(
    r"(?<![!-~])[\"'`(]?(?=[!-~]{8})([A-Za-z][A-Za-z\d!@#$%&*+_-]{6,38}[A-Za-z\d!#$%*])"
    r"[\"'`).,;]{0,2}(?![!-~])"
)
_GAINING_ACCESS = regex(
    rf"(?i){_PASSWORD}|log(?:s|ged)? ?in|log ?on|sign(?:s|ed)? ?in|unlock|decrypt|opens? with"
    r"|\b(?:type|enter|admin|root|sudo|ssh|vpn|wi-?fi|wlan)\b"
    r"|anmeld|einlogg|meldet? |zugang|entsperr|clave|entrar|acced|acceso|iniciar sesión"
    r"|登[录錄陆]|输|解[锁压]|账号|ログイン|パス|入[れる]|解凍"
)
_MARK_IN_A_WORD = regex(r"[A-Za-z\d][!#$%&*@][A-Za-z\d]|[A-Za-z\d]!$")
_WORD_AND_NUMBER = regex(r"(?=.*[A-Z])(?=.*[a-z]{4})[A-Za-z_-]+\d{2,}")
_CHARS_AROUND_A_PASSWORD = 80
_MAX_CHARS_TO_THE_VERB = 70
_COPULAS = ("is", "lautet", "es", "是", "为", "為", "は")
_CLOSING_MARKS = ".,:)]}"
_MAX_CHARS_IN_BOLD = 80

# Words and values that only look like a credential.
_NOT_SECRET_KINDS = regex(
    r"(?:public|primary|foreign|cache|idempotency|partition|sort|object|s3|translation|routing"
    r"|design|publishable|host|gpg|pgp|kms|dedup\w*|lock|issue|page|cursor|mon|hot|tur)[ _-]?$",
    re.IGNORECASE,
)
_ABOUT_THE_SECRET = regex(
    r"[ _-]?(?:id|name|file|path|hash|fingerprint|length|policy|reset|field|manager|ttl|url|prefix"
    r"|expiry|header|count|limit|rotation|type|ref|bug|fix|form|page)s?(?![a-z])|.*\bcommit\b",
    re.IGNORECASE,
)
_A_NAME_OR_PLACE = regex(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|[~.]*/[\w.-]+/|\w+://|arn:|[a-z_][\w.]*[(\[]|--?[a-z-]+$"
    r"|[A-Za-z_]+(?:[./][A-Za-z_-]+\d?)+$|[\w./-]+\.(?:[a-z]{2,4})$|v?\d+(?:[-.:]\d+)+Z?$"
    r"|\d+-?[a-z]+(?:-[a-z]+)*$|pk_|ssh-|SHA256:"
    r"|(?i:argon2|sha-?\d|md5|pbkdf2|base64|aes-?\d|rsa-?\d|ed25519|utf-?8|[hre]s\d{3}|1password"
    r"|oauth2|auth0|x509)"
)
_NOT_A_VALUE = regex(r"(?i:true|false|null|none|nil|string|required|optional|undefined)$")
_TALK_OF_PASSWORDS = regex(
    r"^(?:auth\w*|login|reset|hash|field|rule|prompt|manager|polic|change|only|pair|input|form)"
    r"|(?:ion|ing|ed|ity|ery|s|th|ge|ly)$|^[A-Z_]+$|^[`'\"]"
)


class Secret(NamedTuple):
    """The kind of a credential, and where it lies in a text."""

    kind: str
    start: int
    end: int


def secrets_by_format(text: str) -> Iterator[Secret]:
    """Yield private keys, passwords in URLs, vendors' keys and tokens in headers."""
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        for match in _PRIVATE_KEY.finditer(text):
            yield Secret("private key", *match.span(1))
    yield from _secrets_in_urls(text)
    for match in _RUN.finditer(text):
        run = match[0]
        if _SCOPE_ID.fullmatch(run):
            continue
        if _looks_random(run) or run.isupper() or _PREFIXED.search(run[:_CHARS_BEFORE_A_KEY]):
            end = min(match.end(), match.start() + _MAX_KEY_CHARS)
            yield from _vendor_keys(text, match.start(), end)
            yield from _unknown_key(match)
    for match in _LICENCE_KEY.finditer(text):
        if not _is_placeholder(match[0]):
            yield Secret(LIKELY_KEY, *match.span())
    for match in _HEADER.finditer(text):
        value = match[1].rstrip(".")
        if _looks_random(value) and not _is_placeholder(value):
            yield Secret("token", match.start(1), match.start(1) + len(value))


def _secrets_in_urls(text: str) -> Iterator[Secret]:
    for match in _IN_A_URL.finditer(text):
        if not _is_placeholder(match[1]):
            yield Secret("connection string", *match.span(1))
    for match in _KEY_IN_A_URL.finditer(text):
        if _looks_random(match[1]):
            yield Secret(LIKELY_KEY, *match.span(1))


def _unknown_key(run: re.Match[str]) -> Iterator[Secret]:
    """Yield a run that looks like a key of some unknown vendor: a short prefix, then noise."""
    value = run[0].rstrip(".:").rpartition("=")[2]
    key = _UNKNOWN_KEY.fullmatch(value)
    if key is None or _PREFIX_OF_AN_ID.match(key[1]) or _is_placeholder(value):
        return
    is_mixed = all(re.search(sort, key[2]) for sort in ("[a-z]", "[A-Z]", r"\d"))
    changes = re.findall(r"[a-z][A-Z\d]|[A-Z]\d|\d[A-Za-z]|[A-Z]{2}", key[2])
    is_noise = is_mixed and len(changes) >= len(key[2]) / 5
    is_long_hex = re.fullmatch(r"[a-f\d]{32,}", key[2]) and "_" in value
    if is_noise or is_long_hex:
        start = run.start() + run[0].rindex(value)
        yield Secret(LIKELY_KEY, start, start + len(value))


def _vendor_keys(text: str, run_start: int, run_end: int) -> Iterator[Secret]:
    """Yield the vendors' keys in one run of characters.

    The patterns see only the run and what leads up to it, since some are slow on a long line.
    """
    window_start = max(0, run_start - _CHARS_BEFORE_A_KEY)
    for kind, pattern in _vendor_patterns():
        for match in pattern.finditer(text, window_start, run_end + 1):
            # The key is the last long group, or else the whole match.
            long_groups = (i for i in range(pattern.groups, 0, -1) if len(match[i] or "") >= 20)
            group = next(long_groups, 0)
            start = match.end(group) - len(match[group].lstrip(' \t\n=:"'))
            previous = text[start - 1 : start]
            if start < run_start or (previous.isascii() and previous.isalnum()):
                continue
            matched_end = min(match.end(group), start + len(text[start:run_end].rstrip(".:")))
            rest = _REST_OF_A_KEY.match(text, matched_end)
            if rest and not _is_placeholder(text[start : rest.end()]):
                yield Secret(kind, start, rest.end())


@cache
def _vendor_patterns() -> list[tuple[str, re.Pattern[str]]]:
    """Return each kind of key with a pattern for it. Most runs never need this slow import."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detectors: dict[str, type] = get_mapping_from_secret_type_to_class()
    patterns: list[tuple[str, re.Pattern[str]]] = []
    for kind, detector in sorted(detectors.items()):
        if kind not in _REPLACED_BY_OURS:
            patterns.extend((kind, pattern) for pattern in getattr(detector(), "denylist", ()))
    return [*patterns, ("API key", _PREFIXED)]


def secrets_by_context(text: str) -> Iterator[Secret]:
    """Yield the values that a word such as "password", or a command to log in, gives away."""
    yield from _named_secrets(text)
    for match in (*_GIVEN_WITH.finditer(text), *_PIN.finditer(text)):
        if not (_is_placeholder(match[1]) or _TALK_OF_PASSWORDS.search(match[1])):
            yield Secret("password", *match.span(1))
    for match in _SEED_PHRASE.finditer(text):
        yield Secret("recovery phrase", *match.span(1))
    yield from _login_passwords(text)
    yield from _unnamed_passwords(text)
    for match in _USED_TO_LOG_IN.finditer(text):
        if _looks_random(match[1]) and _LOGGING_IN.search(text, match.end(), match.end() + 30):
            yield Secret(LIKELY_KEY, *match.span(1))


def _named_secrets(text: str) -> Iterator[Secret]:
    covered_to = 0
    for name in _NAME.finditer(text):
        if name.end() + _JUDGED_CHARS < covered_to:
            continue
        before = text[max(0, name.start() - 20) : name.start()]
        if name[0].lower().startswith(("key", "token")) and _NOT_SECRET_KINDS.search(before):
            continue
        secret = _secret_called(name)
        if secret:
            covered_to = max(covered_to, secret.end)
            yield secret


def _login_passwords(text: str) -> Iterator[Secret]:
    covered_to = 0
    for match in _LOGIN.finditer(text):
        if match.end() <= covered_to:
            continue
        secret = _as_secret(match, "password", is_certain=match[0].startswith("curl"))
        if secret:
            covered_to = secret.end
            yield secret


def _unnamed_passwords(text: str) -> Iterator[Secret]:
    """Yield what is built as people build passwords, in a passage about getting in somewhere."""
    for match in _PASSWORD_SHAPE.finditer(text):
        if not _is_built_like_a_password(match[1]):
            continue
        start = max(0, match.start() - _CHARS_AROUND_A_PASSWORD)
        if _GAINING_ACCESS.search(text, start, match.end() + _CHARS_AROUND_A_PASSWORD):
            yield Secret(LIKELY_KEY, *match.span(1))


def _is_built_like_a_password(value: str) -> bool:
    """Return whether a value is words with digits, and has a mark or a number at its end."""
    if not (re.search(r"\d", value) and re.search("[a-z]{3}", value)):
        return False
    if _is_placeholder(value) or _A_NAME_OR_PLACE.match(value):
        return False
    has_mark = _MARK_IN_A_WORD.search(value) and re.search("[A-Z]", value)
    return bool(has_mark or _WORD_AND_NUMBER.fullmatch(value))


def _secret_called(name: re.Match[str]) -> Secret | None:
    """Return the first plausible value that belongs to a word such as "password"."""
    if _ABOUT_THE_SECRET.match(name.string, name.end(), name.end() + 12):
        return None
    kind = "password" if name["password"] else "key or token"
    if name[0].lower() == "pass":  # Tests pass too, so the value must stand right there.
        return _next_password(name)
    for match, is_certain in _values_near(name):
        secret = _as_secret(match, kind, is_certain=is_certain)
        if secret:
            return secret
    return None


def _next_password(name: re.Match[str]) -> Secret | None:
    """Return the value after an ambiguous word, if it mixes cases and digits as passwords do."""
    match = _ASSIGNED.match(name.string, name.end()) or _ADJACENT.match(name.string, name.end())
    if match and re.match(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^=]{8}", match["bare"] or ""):
        return _as_secret(match, "password")
    return None


def _values_near(name: re.Match[str]) -> Iterator[tuple[re.Match[str], bool]]:
    """Yield each value that a name could stand for, and whether the wording leaves no doubt."""
    text = name.string
    after = name.end()

    assigned = _ASSIGNED.match(text, after)  # password=VALUE
    if assigned:
        yield assigned, assigned["sign"] == "=" or bool(assigned["quote"])

    adjacent = _ADJACENT.match(text, after)  # password VALUE
    if adjacent:
        yield (
            adjacent,
            bool(adjacent["quote"] and " " in adjacent["quoted"]) and name[0] == "passphrase",
        )

    sentence_end = _SENTENCE_END.search(text, after, after + _MAX_CHARS_TO_THE_VERB)
    limit = sentence_end.start() if sentence_end else after + _MAX_CHARS_TO_THE_VERB
    for link in _LINK.finditer(text, after, limit + 400):  # the password for staging is VALUE
        if link.start() > limit or _ABOUT_THE_SECRET.match(text, after, link.start()):
            break
        yield link, bool(link["quote"]) and text.startswith(_COPULAS, link.start())

    lead_start = max(0, name.start() - 160)
    if _IS_THE.search(text, lead_start, name.start()):  # VALUE is the staging password
        leading = _VALUE_FIRST.search(text, lead_start, name.start())
        if leading:
            yield leading, False


def _as_secret(match: re.Match[str], kind: str, *, is_certain: bool = False) -> Secret | None:
    """Return the match's value, if it could be a secret. A certain password may be a plain word."""
    if match["quote"]:
        is_plausible = _is_plausible(match["quoted"], kind, is_certain)
        return Secret(kind, *match.span("quoted")) if is_plausible else None
    start = match.start("bare")
    value = match["bare"].rstrip(_CLOSING_MARKS)
    if "**" in match.string[max(0, start - _MAX_CHARS_IN_BOLD) : start]:  # It ends bold Markdown.
        value = value.removesuffix("**").rstrip(_CLOSING_MARKS)
    if not _is_plausible(value, kind, is_certain):
        return None
    whole = _REST_OF_A_VALUE.match(match.string, start)
    assert whole is not None  # The pattern also matches an empty text.
    return Secret(kind, start, start + len(whole[0].rstrip(_CLOSING_MARKS)))


@lru_cache(maxsize=64)  # Names that stand close together all lead to the same values.
def _is_plausible(value: str, kind: str, is_certain: bool) -> bool:
    if _is_placeholder(value) or _A_NAME_OR_PLACE.match(value) or _NOT_A_VALUE.match(value):
        return False
    if kind == "password":
        return len(value) >= 4 and (is_certain or _is_unlike_a_word(value))
    return len(value) >= 12 and " " not in value and _looks_random(value)


def _is_unlike_a_word(value: str) -> bool:
    if len(value) < 6 or " " in value:
        return False
    has_digits_or_marks = re.search(r"\d|[!@#$%^&*+?~].|\w[!@#$%^&*]$|(?:[a-z]{3,}-){3}", value)
    return bool(has_digits_or_marks) or _looks_random(value)


def _is_placeholder(value: str) -> bool:
    """Return whether a value only marks where a secret goes, as `$TOKEN` and `<password>` do."""
    return bool(_PLACEHOLDER.search(value)) and not _DOLLAR_IN_A_PASSWORD.match(value)


def _looks_random(value: str) -> bool:
    """Return whether a stretch of the value mixes digits and letters, or cases, as no word does."""
    for part in re.findall(r"[A-Za-z0-9]{8,}", value):
        if len(re.findall(r"\d", part)) >= 2 and not part.isdigit():
            return True
        if len(re.findall(r"[a-z][A-Z\d]|\d[A-Za-z]", part)) >= len(part) / 4 + 0.5:
            return True
        capitals = sum(map(str.isupper, part))
        if len(part) >= 20 and 0.3 <= capitals / len(part) <= 0.75:  # camelCase has fewer.
            return True
    return False
