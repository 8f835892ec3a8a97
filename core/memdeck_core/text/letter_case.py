"""When a difference in letter case is a matter of style, and when it may name something else."""

import re
from collections.abc import Sequence

from memdeck_core.text.prose import Token, vocabulary

_GRAMMAR = vocabulary(
    "the not never always must should only do does no every before after are is be cannot will "
    "with without from for of"
)
_PROPER_NAMES = vocabulary(
    "api apis cli sdk ui ci cd cdn dns tls ssl ssh vpn tcp udp http https url urls json yaml toml "
    "xml html css csv pdf sql jwt oauth sso grpc graphql utc iso cpu gpu ram aws gcp azure "
    "python java javascript typescript kotlin rust ruby php golang node react vue angular svelte "
    "django flask fastapi rails postgres postgresql mysql sqlite mongodb redis memcached kafka "
    "rabbitmq elasticsearch nginx docker kubernetes helm terraform ansible jenkins github gitlab "
    "git jira slack sentry grafana prometheus datadog stripe celery linux ubuntu debian macos "
    "windows ios android chrome firefox safari eslint prettier webpack vite jest pytest "
    "playwright cypress storybook npm pnpm yarn markdown english monday tuesday wednesday "
    "thursday friday saturday sunday mondays fridays sms smtp ftp sftp ldap saml cors csrf orm "
    "sla qa ide npx uuid png jpeg svg openapi swagger poetry ruff mypy gradle maven cargo bash "
    "tailwind prisma sqlalchemy alembic pydantic pandas numpy dynamodb bigquery snowflake "
    "cloudflare vercel netlify heroku argo vault okta figma notion confluence pagerduty twilio "
    "mkdocs sphinx vitest mocha selenium gunicorn uvicorn alpine chinese german french"
)
_TWO_WORDS = vocabulary(
    "polish turkey china chile guinea jersey japan cologne nice reading bath march may august lent "
    "mark bill will pat rob sue jack frank grace hope faith rose dawn grant chase drew miles earl "
    "dean art ray go swift dart spring express nest black ant chef puppet salt spark hive storm "
    "beam consul nomad teams zoom linear square apple shell target visa oracle windows word excel "
    "office outlook edge opera sheets unity"
)
"""Each is a name with its capital, and an ordinary word without."""
_BEGINS_AN_OBJECT = vocabulary("the a an all every each our your it them sure to")
_NAMING = vocabulary(
    "name names named called rename renamed alias set sets export exports import imports variable "
    "var env flag option parameter argument class struct interface enum constant function method "
    "module field property attribute value string header column table schema file folder "
    "directory dir path branch tag label prefix suffix password username id equals symbol macro"
)
"""Beside one of these, a word is likely an identifier, however the rest is written."""
_MAY_NAME = vocabulary(
    "type package component key bucket queue topic secret token login command target returns "
    "return prints pass enter status role namespace model object instance hook event extend "
    "extends inherits raise raises throws catch call calls"
)
_PROSE_NOUNS = vocabulary("team service project app")
_GIVES_A_VALUE = vocabulary("is are be was to")
_BITS_OR_BYTES = re.compile(r"[kmgt]i?b(?:ps|its?)?")


def same_but_for_style(first: Sequence[Token], second: Sequence[Token]) -> bool:
    """Whether two lists of tokens with equal keys differ only in capitals that mean nothing."""
    pairs = enumerate(zip(first, second, strict=True))
    differing = {place for place, (one, other) in pairs if one.written != other.written}
    if not differing:
        return True
    restyled = _restyled(first, second) or _restyled(second, first)
    return all(_harmless(first, second, place, differing, restyled) for place in differing)


def _harmless(
    first: Sequence[Token], second: Sequence[Token], place: int, differing: set[int], restyled: bool
) -> bool:
    one, other = first[place], second[place]
    only_initial = one.written[1:] == other.written[1:]
    before = [token.key for token in first[max(0, place - 3) : place]]
    after = first[place + 1].key if place + 1 < len(first) else ""
    opens = one.opens or other.opens
    if _is_a_value(first, place) and not (restyled and (_recased(first) or _recased(second))):
        return False
    if one.key in _GRAMMAR or ((opens or restyled) and one.key in ("a", "an")):
        return True
    if len(one.key) == 1 or one.key.endswith("file") or _BITS_OR_BYTES.fullmatch(one.key):
        return False
    if opens and only_initial:
        return _only_opens(first if one.written.islower() else second, place, after)
    is_unit = len(one.key) <= 4 and bool(before) and before[-1][-1].isdigit()
    near = {after, *before}
    if near & _NAMING or (is_unit and one.key not in _PROPER_NAMES):
        return False
    if one.key in _PROPER_NAMES:
        return True
    if restyled:
        return only_initial or _shouts(first) or _shouts(second)
    in_a_title = any(
        beside in differing and _capital(first[beside]) == _capital(one) and not first[beside].opens
        for beside in (place - 1, place + 1)
    )
    is_the_subject = place == 1 and before == ["the"]
    in_prose = in_a_title or is_the_subject or after in _PROSE_NOUNS
    return only_initial and in_prose and not near & _MAY_NAME


def _only_opens(lower: Sequence[Token], place: int, after: str) -> bool:
    """Whether the capital that this text lacks is there in the other only to open a sentence."""
    word = lower[place]
    if after in ("class", "type", "table", "module", "variable", "branch"):
        return False
    if word.opens and any(token.opens and _capital(token) for token in lower):
        return False  # Whoever opens other sentences with a capital left this one out on purpose.
    return word.key not in _TWO_WORDS or after in _BEGINS_AN_OBJECT


def _is_a_value(text: Sequence[Token], place: int) -> bool:
    """Whether the word is what the sentence says something is: "the policy is Always"."""
    previous = text[place - 1].key if place else ""
    following = [token.key for token in text[place + 1 : place + 3]]
    if text[place].opens:
        return following == ["is", "the"] and text[place].key not in _PROPER_NAMES
    ends_a_clause = not following or following[0].endswith(" ")
    return ends_a_clause and (previous in _GIVES_A_VALUE or text[place].key in _GRAMMAR)


def _recased(text: Sequence[Token]) -> bool:
    """Whether every word has a capital, so that none of them says anything."""
    return all(_capital(token) for token in text if token.plain)


def _restyled(text: Sequence[Token], other: Sequence[Token]) -> bool:
    """Whether all of `text` is in capitals, in title case or in lower case, and `other` is not."""
    words = [token for token in text if token.plain]
    if len(words) < 3:
        return False
    if _shouts(text):
        return not _shouts(other) and not any(_is_camel(token) for token in other)
    if all(token.written.islower() for token in words):
        return any(token.opens and _capital(token) for token in other)
    return all(map(_capital, words))


def _shouts(text: Sequence[Token]) -> bool:
    return all(token.written.isupper() for token in text if token.plain)


def _capital(token: Token) -> bool:
    return token.written[0].isupper()


def _is_camel(token: Token) -> bool:
    tail = token.written[1:]
    mixed = tail != tail.lower() and not token.written.isupper()
    return token.plain and mixed and token.key not in _PROPER_NAMES
