"""The active and the passive of a simple sentence, brought to one form."""

from memdeck_core.text.prose import COMMA, Sentence, keys, tokens_of, vocabulary

_VERBS = (
    "own manage maintain handle generate create review approve cause trigger terminate serve "
    "enforce validate produce consume block replace use call host store sign issue render load "
    "monitor provide require deploy track format hash encrypt cache publish test document"
)
_PARTICIPLE = {verb: verb.removesuffix("e") + "ed" for verb in _VERBS.split()}
_PARTICIPLE |= {"build": "built", "send": "sent", "write": "written", "run": "run"}
_BASE = {participle: verb for verb, participle in _PARTICIPLE.items()}
_PREPOSITIONS = vocabulary("to in on at with from for as after before")
_NOT_IN_A_NOUN_PHRASE = (
    (_PREPOSITIONS - {"for"})
    | {COMMA}
    | vocabulary(
        "not no never only all every each any some one both also and or but if when that which "
        "by it they default hand"
    )
)

VOICE_WORDS = vocabulary("we by is are was were").union(_BASE, *((v, f"{v}s") for v in _PARTICIPLE))
"""The words that a change of voice can add or take away."""


def in_one_voice(sentence: Sentence) -> Sentence:
    return _without_we(sentence) if sentence[0].key == "we" else _with_the_agent_first(sentence)


def _with_the_agent_first(sentence: Sentence) -> Sentence:
    """The sentence "the keys are issued by Vault" becomes "Vault issues the keys"."""
    words = keys(sentence)
    if "by" not in words[3:-1]:
        return sentence
    by = words.index("by", 3)
    patient, agent, (be, done) = sentence[: by - 2], sentence[by + 1 :], words[by - 2 : by]
    if done not in _BASE or "for" in keys(agent) or not _is_noun_phrase(patient + agent):
        return sentence
    if be in ("is", "are"):
        return agent + tokens_of(_BASE[done] + ("" if _is_plural(agent) else "s")) + patient
    if be in ("was", "were") and done.endswith("ed"):
        return agent + tokens_of(done) + patient
    return sentence


def _without_we(sentence: Sentence) -> Sentence:
    """The sentence "we store prices as cents" becomes "prices are stored as cents"."""
    words = keys(sentence)
    end = next((place for place in range(3, len(words)) if words[place] in _PREPOSITIONS), 0)
    patient = sentence[2:end]
    if not end or words[1] not in _PARTICIPLE or not _is_noun_phrase(patient):
        return sentence
    if {"and", "or", "but", "by", COMMA}.intersection(words):
        return sentence
    verb = tokens_of(f"{'are' if _is_plural(patient) else 'is'} {_PARTICIPLE[words[1]]}")
    return patient + verb + sentence[end:]


def _is_noun_phrase(tokens: Sentence) -> bool:
    return _NOT_IN_A_NOUN_PHRASE.isdisjoint(keys(tokens))


def _is_plural(phrase: Sentence) -> bool:
    """A wrong guess makes a sentence that nobody writes, and so matches nothing."""
    return phrase[-1].written.islower() and phrase[-1].key.endswith("s")
