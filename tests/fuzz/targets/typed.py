"""What an operator types: filters, times, periods, references, and files of queries."""

import os

from hypothesis import strategies as st

from memdeck_core.clock import format_time, parse_since
from memdeck_core.config.sections import Stages
from memdeck_core.scopes.browsing import MemoryFilter, browse
from memdeck_core.search.comparison import compare, look_up
from memdeck_core.transfer.source import UnusableError
from memdeck_core.transfer.values import read_time
from tests.fuzz.harness import target
from tests.fuzz.mutations import encoded, spoilt_bytes, spoilt_text, words
from tests.support.stores import NOW, SCOPE

_TIMES = (
    *("30d", "2026-03-01T09:30:00.5+02:00", "1772357400000", "2026-W09-7", "46082.5"),
    *("25/03/2026 9:30 PM", "Sun, 1 Mar 2026 09:30 GMT+2 (x)", "2026年3月1日"),
)
_COMMANDS = (
    *(("search", "port", "--all-scopes", option) for option in ("--kind", "--label", "--why")),
    *(("search", "port", "--all-scopes", option) for option in ("--since", "--until", "--limit")),
    ("search", "--scope", SCOPE, "--"),
    ("search", "--scope", SCOPE, "--ranking", "plugin", "--"),
    ("list", "--scope"),
    ("list", "--user"),
    ("list", "--now"),
    ("health", "--since"),
    ("recalls", "--since"),
    ("show", "--"),
    ("undo", "--dry-run", "--"),
    ("move", "--dry-run", SCOPE, "--"),
    ("benchmark-run", "--"),
    ("tune-apply", "--dry-run", "--"),
)


def _any_of(*samples):
    return words | st.sampled_from(samples).flatmap(spoilt_text)


@target(_any_of("port kind:fact,other label:ops status:merged since:30d until:2026-12-01", "8080"))
def filters(bench, typed):
    deck = bench.deck()
    browse(deck, SCOPE, MemoryFilter(typed, hidden=True))
    look_up(deck, typed)
    list(compare(deck, typed, SCOPE, Stages()))


@target(_any_of(*_TIMES))
def times(bench, typed):
    try:
        assert format_time(read_time("timestamp", typed).millis(day_first=True))
    except UnusableError as error:
        assert str(error)  # noqa: PT017
    assert format_time(parse_since(typed, NOW))


@target(st.tuples(st.sampled_from(_COMMANDS), _any_of(SCOPE, "30d", "./app", "bd40c465")))
def arguments(bench, case):
    command, typed = case
    bench.memdeck(*command, os.fsdecode(encoded(typed).replace(b"\0", b"")))
    bench.assert_untouched()


@target(spoilt_bytes("Which port?\r\n\n部署\n".encode()))
def query_file(bench, content):
    bench.memdeck("search", "--queries", bench.write("queries.txt", content), "--scope", SCOPE)
