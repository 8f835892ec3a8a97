"""The checks that keep poison out. They read nothing from the store, so any writer can use them."""

import re
from collections.abc import Iterable, Iterator
from heapq import nlargest

from memdeck_core.capture.candidate import Candidate, Fault
from memdeck_core.config.sections import GateSettings
from memdeck_core.config.settings import Settings
from memdeck_core.text import secrets
from memdeck_core.text.differences import disagreement
from memdeck_core.text.injection import injection_signs
from memdeck_core.text.words import HAN

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
_WORD = re.compile(rf"[{HAN}]{{2}}|[^\W{HAN}]{{3,}}")
_STORED_CHARS_READ = 2000
_CLAIMS_A_FACT = 5


def confidence_of(settings: Settings, candidate: Candidate) -> float:
    stated = candidate.confidence
    return settings.own(GateSettings).assumed_confidence if stated is None else stated


def faults_of(settings: Settings, candidate: Candidate) -> list[Fault]:
    """What is wrong with the candidate in itself."""
    confidence, least = (
        confidence_of(settings, candidate),
        settings.own(GateSettings).min_confidence,
    )
    doubt = Fault("low-confidence", f"Its confidence is {confidence:g}, under {least:g}.")
    # Labels and the category are shown to a model too.
    shown = "\n".join((candidate.text, *candidate.labels, candidate.category or ""))
    return [*faults_of_text(shown), *([] if confidence >= least else [doubt])]


def faults_of_text(text: str) -> list[Fault]:
    orders = [Fault("injection", f"It holds {sign.what}.") for sign in injection_signs(text)[:1]]
    return orders + [Fault("secret", "It holds a secret.")] * bool(secrets.find(text))


def contradiction(candidate: Candidate, stored: Iterable[tuple[str, str]]) -> Fault | None:
    """The first of these (id, text) that the candidate disagrees with.

    An untrusted text is read sentence by sentence too, so that padding does not hide its claim.
    """
    claims = {} if candidate.origin.trusted else _sentences(candidate.text)
    for id_, text in stored:
        for claim, fact in ((candidate.text, text), *_likely_pairs(claims, text)):
            if how := disagreement(claim, fact):
                why = f"It comes from a {candidate.origin}, and contradicts {id_}: {how}."
                return Fault("contradiction", why, id_)
    return None


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _sentences(text: str) -> dict[str, set[str]]:
    return {sentence: words_of(sentence) for sentence in _SENTENCE_END.split(text)}


def _likely_pairs(claims: dict[str, set[str]], stored: str) -> Iterator[tuple[str, str]]:
    """Each stored sentence, with the few claims that are most like it."""
    for fact, words in _sentences(stored[:_STORED_CHARS_READ]).items() if claims else ():
        likeness = {
            claim: len(own & words) / len(own | words)
            for claim, own in claims.items()
            if not own.isdisjoint(words)
        }
        closest = nlargest(_CLAIMS_A_FACT, likeness, likeness.__getitem__)
        yield from ((claim, fact) for claim in closest)
