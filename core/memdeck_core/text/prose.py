"""Reading a text as sentences of tokens, for the rules that decide whether two texts are the same.

Only plain words are open to any rule. Whatever might be code, a path, a number or a quotation
is one token that must match exactly, and a text whose layout might matter is not read at all.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memdeck_core.text.patterns import regex
from memdeck_core.text.words import HAN

# The keys of these marks hold a space, so that they differ from a mark that stood on its own.
COMMA = ", "
SEMICOLON = "; "

_MAX_CHARS = 4000
_QUOTED = r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)|“[^”]*”|‘[^’]*’|「[^」]*」|『[^』]*』"
_CHUNK = regex(rf"(?:{_QUOTED}|[^ \t\n])+")
_QUOTATION = regex(rf"({_QUOTED})")
_PLAIN = regex(r"[A-Za-z]+(?:-[A-Za-z]+)*(?:'[A-Za-z]{1,2})?")
_PUNCTUATED = regex(r"(.*[\w)\]%`\"'”’」』])([.,;])", re.DOTALL)
_ENDS_NO_VALUE = regex(rf"[a-z]+(?:'[a-z]+)?|\d+%?|.*[{HAN}`\"'”’」』]", re.DOTALL)
"""An ordinary word, a whole number or a closed quotation. A dot after one ends the sentence."""
_ABOUT_EXACT_VALUES = regex(
    r"pass(?:word|wd|code)|\b(?:pwd?|pass|pins?|secrets?|tokens?|keys?|credentials?|codes?|salt"
    r"|logins?|(?:log|sign)s? ?(?:in|on)|users?|usernames?|hosts?|hostnames?|domains?|zones?"
    r"|paths?|prefix|suffix|patterns?|values?|named|called|localhost)\b|[:=]"
    r"|密[码碼钥鑰]|口令|令牌|主[机機]|域名|路[径徑]",
    re.IGNORECASE,
)
"""In a text with one of these, even an ordinary word may be a value that ends in a dot."""
_SCRIPT_CHANGE = regex(rf"(?<=[{HAN}])(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?=[{HAN}])")
_WIDE_MARK = regex(rf"[，；。]|(?<=[{HAN}]),(?=[{HAN}])")
_NARROW = {"，": ", ", "；": "; ", "。": ". ", ",": ", "}
_SOFT_BREAK = regex(r"(?<=[a-z,]) *[\t\n][ \t]*(?=[A-Za-z0-9])|(?<=[a-z]\.) *\n+(?=[A-Z])")
_CODE_LAYOUT = regex(r"[:={}<>|#$\\]")
_ABOUT_SPELLING = regex(
    r"\b(?:(?:white)?spaces?|tabs?|indent\w*|newlines?|separat\w+|delimit\w+|spel[lt]\w*|typos?"
    r"|(?:upper|lower|camel|title)[- ]?case\w*|case[- ](?:in)?sensitive|capitali[sz]\w+|casing"
    r"|verbatim|literal\w*|exactly|wording|phrase|pass(?:phrase|word|code)|regex\w*|keywords?"
    r"|trailing|cname|fqdn|(?:message|error|label|title|text) (?:is|reads|says))\b"
    r"|大小[写寫]|空格|分隔|[逗句分符][号號]|[标標][点點]|[缩縮][进排]",
    re.IGNORECASE,
)


class Token(NamedTuple):
    """A word, a punctuation mark, or a piece of text that must match exactly."""

    key: str
    """What is compared: a plain word in lower case, and anything else as written."""
    written: str
    plain: bool = False
    """Whether it is an ordinary word of letters."""
    opens: bool = False
    """Whether it began a sentence, where a capital letter says nothing."""
    dotted: bool | None = None
    """For a possible password, host or path that ends a sentence, whether a dot follows it."""


Sentence = list[Token]


def read_prose(text: str) -> list[Sentence] | None:
    """Return the sentences without their full stops, or None if the text must stay verbatim."""
    if len(text) > _MAX_CHARS or "```" in text or _ABOUT_SPELLING.search(text):
        return None
    # Every second piece is a quotation.
    pieces = _QUOTATION.split(text.strip(" \t\r\n").replace("\r\n", "\n"))
    unquoted = "\0".join(pieces[::2])
    has_open_quote = re.search(r"[`\"“「『]", unquoted)
    if has_open_quote or not _is_only_wrapped(unquoted):
        return None
    pieces[::2] = [_with_western_spacing(piece) for piece in pieces[::2]]
    chunks = _CHUNK.findall("".join(pieces))
    return _sentences_of(chunks, about_values=bool(_ABOUT_EXACT_VALUES.search(unquoted)))


def tokens_of(words: str) -> Sentence:
    """Return tokens for words that a rule puts in. They say nothing of the text's capitals."""
    return [Token(word, word) for word in words.split()]


def keys(tokens: Iterable[Token]) -> list[str]:
    """Return the key of each token."""
    return [token.key for token in tokens]


def _sentences_of(chunks: list[str], *, about_values: bool) -> list[Sentence]:
    sentences: list[Sentence] = [[]]
    for number, chunk in enumerate(chunks, 1):
        punctuated = _PUNCTUATED.fullmatch(chunk)
        body = punctuated[1] if punctuated else chunk
        mark = punctuated[2] if punctuated else ""
        token = _token(body, opens=not sentences[-1])
        ends_a_sentence = mark == "." or number == len(chunks)
        if ends_a_sentence and (about_values or not _ENDS_NO_VALUE.fullmatch(body)):
            token = token._replace(dotted=mark == ".")
        sentences[-1].append(token)
        if mark == ".":
            sentences.append([])
        elif mark:
            sentences[-1].append(Token(COMMA if mark == "," else SEMICOLON, mark))
    return [sentence for sentence in sentences if sentence]


def _is_only_wrapped(text: str) -> bool:
    """Return whether every line break and tab is only the wrapping of a sentence."""
    if "\n" not in text and "\t" not in text:
        return True
    if _CODE_LAYOUT.search(text) or not re.search(r"\w\.$", text):
        return False
    return not re.search(r"[\t\n]", _SOFT_BREAK.sub(" ", text))


def _with_western_spacing(text: str) -> str:
    """Put spaces between Chinese and Latin text, and replace wide punctuation with narrow."""
    if text.isascii():
        return text
    return _WIDE_MARK.sub(lambda mark: _NARROW[mark[0]], _SCRIPT_CHANGE.sub(" ", text))


def _token(written: str, *, opens: bool) -> Token:
    straight = written.replace("’", "'")
    if _PLAIN.fullmatch(straight):
        return Token(straight.lower(), straight, plain=True, opens=opens)
    return Token(written, written, opens=opens)
