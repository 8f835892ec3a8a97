"""Fake credentials, put together at run time so that no file holds one that looks live."""

import random
import re
import string

_ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "upper": string.ascii_uppercase + string.digits,
    "hex": "0123456789abcdef",
    "digits": string.digits,
}
_SLOT = re.compile(rf"<({'|'.join(_ALPHABETS)}):(\d+)>")


def filled(template):
    """The template with seeded random characters for each slot, such as `<hex:32>`."""
    source = random.Random(template)
    return _SLOT.sub(lambda m: "".join(source.choices(_ALPHABETS[m[1]], k=int(m[2]))), template)


FAKE_KEY = filled("sk-<alnum:40>")
