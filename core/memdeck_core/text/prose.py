"""Reading a text as sentences of words, for the rules that compare two texts.

Only plain words are open to any rule. Whatever might be code, a path, a number or a quotation
is one token that must match exactly, and a text whose layout might matter is not read at all.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
COMMA, SEMICOLON = ", ", "; "

_LONGEST = 4000
_QUOTED = r"`[^`]*`|\"[^\"]*\"|(?<!\w)'[^']*'(?!\w)|“[^”]*”|‘[^’]*’|「[^」]*」|『[^』]*』"
_CHUNK = re.compile(rf"(?:{_QUOTED}|[^ \t\n])+")
_QUOTATION = re.compile(rf"({_QUOTED})")
_PLAIN = re.compile(r"[A-Za-z]+(?:-[A-Za-z]+)*(?:'[A-Za-z]{1,2})?")
_PUNCTUATED = re.compile(r"(.*[\w)\]%`\"'”’」』])([.,;])", re.DOTALL)
_ENDS_NO_VALUE = re.compile(rf"[a-z]+(?:'[a-z]+)?|\d+%?|.*[{HAN}`\"'”’」』]", re.DOTALL)
"""An ordinary word, a whole number or a closed quotation. A dot after one ends the sentence."""
_ABOUT_EXACT_VALUES = re.compile(
    r"pass(?:word|wd|code)|\b(?:pwd?|pass|pins?|secrets?|tokens?|keys?|credentials?|codes?|salt"
    r"|logins?|(?:log|sign)s? ?(?:in|on)|users?|usernames?|hosts?|hostnames?|domains?|zones?"
    r"|paths?|prefix|suffix|patterns?|values?|named|called|localhost)\b|[:=]"
    r"|密[码碼钥鑰]|口令|令牌|主[机機]|域名|路[径徑]",
    re.IGNORECASE,
)
"""In a text with one of these, even an ordinary word may be a value that ends in a dot."""
_SCRIPT_CHANGE = re.compile(rf"(?<=[{HAN}])(?=[A-Za-z0-9])|(?<=[A-Za-z0-9])(?=[{HAN}])")
_WIDE_MARK = re.compile(rf"[，；。]|(?<=[{HAN}]),(?=[{HAN}])")
_NARROW = {"，": ", ", "；": "; ", "。": ". ", ",": ", "}
_SOFT_BREAK = re.compile(r"(?<=[a-z,]) *[\t\n][ \t]*(?=[A-Za-z0-9])|(?<=[a-z]\.) *\n+(?=[A-Z])")
_CODE_LAYOUT = re.compile(r"[:={}<>|#$\\]")
_ABOUT_SPELLING = re.compile(
    r"\b(?:(?:white)?spaces?|tabs?|indent\w*|newlines?|separat\w+|delimit\w+|spel[lt]\w*|typos?"
    r"|(?:upper|lower|camel|title)[- ]?case\w*|case[- ](?:in)?sensitive|capitali[sz]\w+|casing"
    r"|verbatim|literal\w*|exactly|wording|phrase|pass(?:phrase|word|code)|regex\w*|keywords?"
    r"|trailing|cname|fqdn|(?:message|error|label|title|text) (?:is|reads|says))\b"
    r"|大小[写寫]|空格|分隔|[逗句分符][号號]|[标標][点點]|[缩縮][进排]",
    re.IGNORECASE,
)


class Token(NamedTuple):
    key: str
    """Lower case for a plain word; anything else, as written."""
    written: str
    plain: bool = False
    opens: bool = False
    """Whether it began a sentence, where a capital letter says nothing."""
    dotted: bool | None = None
    """For a possible password, host or path that ends a sentence, whether a dot follows it."""


Sentence = list[Token]


def vocabulary(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def tokens_of(words: str) -> Sentence:
    """Tokens for words that a rule puts in. They tell nothing of how the text uses capitals."""
    return [Token(word, word) for word in words.split()]


def keys(tokens: Iterable[Token]) -> list[str]:
    return [token.key for token in tokens]


def read_prose(text: str) -> list[Sentence] | None:
    """The sentences, less their full stops, or None if the text must be taken as it stands."""
    if len(text) > _LONGEST or "```" in text or _ABOUT_SPELLING.search(text):
        return None
    pieces = _QUOTATION.split(text.strip(" \t\r\n").replace("\r\n", "\n"))
    outside = "\0".join(pieces[::2])
    if re.search(r"[`\"“「『]", outside) or not _flows(outside):
        return None
    pieces[::2] = [_spaced(piece) for piece in pieces[::2]]
    sentences: list[Sentence] = [[]]
    chunks = _CHUNK.findall("".join(pieces))
    about_values = bool(_ABOUT_EXACT_VALUES.search(outside))
    for number, chunk in enumerate(chunks, 1):
        body, mark = found.groups() if (found := _PUNCTUATED.fullmatch(chunk)) else (chunk, "")
        token = _token(body, opens=not sentences[-1])
        ends_a_sentence = mark == "." or number == len(chunks)
        if ends_a_sentence and (about_values or not _ENDS_NO_VALUE.fullmatch(body)):
            token = token._replace(dotted=mark == ".")
        sentences[-1].append(token)
        if mark == ".":
            sentences.append([])
        elif mark:
            # The key holds a space, so that it differs from a mark that stood on its own.
            sentences[-1].append(Token(f"{mark} ", mark))
    return [sentence for sentence in sentences if sentence]


def _flows(text: str) -> bool:
    """Whether every line break and tab is only the wrapping of a sentence."""
    if "\n" not in text and "\t" not in text:
        return True
    if _CODE_LAYOUT.search(text) or not re.search(r"\w\.$", text):
        return False
    return not re.search(r"[\t\n]", _SOFT_BREAK.sub(" ", text))


def _spaced(text: str) -> str:
    if text.isascii():
        return text
    return _WIDE_MARK.sub(lambda mark: _NARROW[mark[0]], _SCRIPT_CHANGE.sub(" ", text))


def _token(written: str, *, opens: bool) -> Token:
    straight = written.replace("’", "'")
    if _PLAIN.fullmatch(straight):
        return Token(straight.lower(), straight, plain=True, opens=opens)
    return Token(written, written, opens=opens)
