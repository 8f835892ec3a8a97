"""Declaring settings as dataclass fields, and resolving them from files and variables.

A fault in a file or a value never stops memdeck. It becomes a notice, and the default applies.
"""

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from memdeck_core.errors import BadInputError, Problem
from memdeck_core.text.decoding import decode
from memdeck_core.text.jsontext import compact, without_extras

T = TypeVar("T")

DEFAULT_ORIGIN = "default"
MAX_FILE_BYTES = 1_000_000

_LARGEST_NUMBER = 1e12
"""This is as good as no limit, yet within what NumPy, Arrow and timeouts take."""
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}
_TYPE_NAMES = {
    bool: "true or false",
    str: "text",
    int: "a whole number",
    float: "a number",
    tuple: "a list of texts",
}


# Declaring settings


@dataclass(frozen=True)
class Option:
    """One setting. Its type is that of its default."""

    key: str
    """Its key in a file, with dots between the levels."""
    variables: tuple[str, ...]
    """Its environment variables, without their prefix, strongest first."""
    default: Any
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    secret: bool = False

    def parse(self, raw: object) -> Any:
        """Return the value that `raw` stands for, clamped to the range, or None if unusable."""
        if isinstance(self.default, bool):
            return _parse_boolean(raw)
        if isinstance(self.default, str):
            return self._parse_text(raw)
        if isinstance(self.default, tuple):
            return _parse_list(raw)
        return self._parse_number(raw)

    def is_adjusted(self, raw: object) -> bool:
        """Return whether `parse` gives another number than `raw`, by clamping or rounding it."""
        if not self._is_number:
            return False
        number = self._parse_number(raw)
        return number is not None and number != float(str(raw))

    @property
    def wanted(self) -> str:
        """The values that it takes, in words that follow "Set it to"."""
        kind = " or ".join(self.choices) or _TYPE_NAMES[type(self.default)]
        if not self._is_number or self.low == -math.inf:
            return kind
        if self.high == math.inf:
            return f"{kind}, at least {self.low:,}"
        return f"{kind} from {self.low:,} to {self.high:,}"

    @property
    def _is_number(self) -> bool:
        return type(self.default) in (int, float)

    def _parse_text(self, raw: object) -> str | None:
        if not isinstance(raw, str) or "\0" in raw:
            return None
        text = raw.strip()
        if self.choices and text not in self.choices:
            return None
        return text or None

    def _parse_number(self, raw: object) -> float | None:
        if isinstance(raw, bool) or not isinstance(raw, str | int | float):
            return None
        try:
            number = float(raw)
        except (ValueError, OverflowError):
            return None
        if not math.isfinite(number):
            return None
        number = max(number, self.low, -_LARGEST_NUMBER)
        number = min(number, self.high, _LARGEST_NUMBER)
        return math.floor(number) if isinstance(self.default, int) else float(number)


def option(
    default: T,
    key: str,
    *variables: str,
    low: float = -math.inf,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    secret: bool = False,
) -> T:
    """Declare a dataclass field as a setting. The arguments are the fields of `Option`."""
    spec = Option(key, variables, default, low, high, choices, secret)
    return dataclasses.field(default=default, repr=not secret, metadata={"option": spec})


def options_of(section: Any) -> Iterator[tuple[str, Option]]:
    """Yield the field name and the option of each setting in a dataclass."""
    for field in dataclasses.fields(section):
        if "option" in field.metadata:
            yield field.name, field.metadata["option"]


def _parse_boolean(raw: object) -> bool | None:
    if isinstance(raw, str):
        return _BOOLEANS.get(raw.strip().lower())
    return raw if isinstance(raw, bool) else None


def _parse_list(raw: object) -> tuple[str, ...] | None:
    """Parse a list of texts, or one text with commas, which is all that a variable can hold."""
    items = raw.split(",") if isinstance(raw, str) else raw
    if not isinstance(items, list):
        return None
    if not all(isinstance(item, str) and "\0" not in item for item in items):
        return None
    return tuple(item.strip() for item in items if item.strip())


# Reading settings files


@dataclass(frozen=True)
class Layer:
    """The contents of one settings file. A stronger layer overrides a weaker one."""

    origin: str
    values: Mapping[str, Any]

    def lookup(self, key: str) -> Any:
        """Return the value at a dotted key, or None if there is none."""
        value: Any = self.values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, Mapping) else None
        return value


def read_layer(path: Path, notices: list[Problem]) -> Layer | None:
    """Read a JSON object, which may have comments and trailing commas.

    Return None if the file is absent or unusable. Its faults are added to `notices`.
    """
    raw = read_settings_bytes(path, notices)
    if raw is None:
        return None
    try:
        decoded = decode(raw, str(path))
        values = _parse_leniently(decoded.text)
    except BadInputError as error:
        notices.append(Problem(f"{path}: is not UTF-8 text, so memdeck ignores it.", error.remedy))
        return None
    except (ValueError, RecursionError) as error:
        cause = f"{path}: is not a valid JSON object ({error}), so memdeck ignores it."
        notices.append(Problem(cause, "Correct it."))
        return None
    if decoded.guessed:
        cause = (
            f"{path}: is not in UTF-8. It was read as Windows ANSI ({decoded.encoding}), so "
            "letters outside ASCII may be misread."
        )
        notices.append(Problem(cause, "Save it as UTF-8."))
    return Layer(str(path), values)


def read_settings_bytes(path: Path, notices: list[Problem]) -> bytes | None:
    """Return a settings file's bytes, or None if it is absent or `notices` says why not."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"{path}: cannot be read ({error.strerror}), so it is ignored."
        notices.append(Problem(cause, "Make it a file that you may read."))
        return None
    if len(raw) > MAX_FILE_BYTES:
        cause = f"{path}: is over 1 MB, so memdeck ignores it."
        notices.append(Problem(cause, "Check that it is a settings file."))
        return None
    return raw


def _parse_leniently(text: str) -> dict[str, Any]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    values = json.loads(without_extras(text).rstrip() or "{}")
    compact(values).encode()  # JSON can spell half a character, which nothing else takes.
    if not isinstance(values, dict):
        raise ValueError("its top level is not an object")
    return values


# Resolving settings


@dataclass(frozen=True)
class EffectiveSetting:
    """A setting's value and where it came from, fit to show: a secret's value is masked."""

    key: str
    value: object
    origin: str


class OptionResolver:
    """Works out the values of options, and records each one's origin and faults."""

    def __init__(
        self,
        layers: Sequence[Layer],
        environ: Mapping[str, str],
        prefix: str,
        replaced_whole: tuple[str, ...] = (),
    ) -> None:
        """Take the layers weakest first. Variables, whose names begin with `prefix`, beat them all.

        Layers are merged key by key, except for the blocks in `replaced_whole`. Such a block
        comes entirely from the strongest layer that has it.
        """
        self._layers = layers
        self._environ = environ
        self._prefix = prefix
        self._replaced_whole = replaced_whole
        self.effective: dict[str, EffectiveSetting] = {}
        self.notices: list[Problem] = []

    def section(self, kind: type[T], **given: Any) -> T:
        """Build a settings dataclass, resolving every option that is not `given`."""
        resolved = {name: self.value(spec) for name, spec in options_of(kind) if name not in given}
        return kind(**resolved, **given)

    def value(self, spec: Option) -> Any:
        """Return the value of one option."""
        value, origin = self._resolve(spec)
        shown = "(set)" if spec.secret and value else value
        self.effective[spec.key] = EffectiveSetting(spec.key, shown, origin)
        return value

    def _resolve(self, spec: Option) -> tuple[Any, str]:
        """Return the value and its origin. A bad value gives the default, not a weaker one."""
        for origin, raw in self._candidates(spec):
            value = spec.parse(raw)
            if value is not None:
                if spec.is_adjusted(raw):
                    fault = f"cannot have that value, so {value:,} applies in its place"
                    self._add_notice(origin, spec, fault)
                return value, origin
            is_blank_text = isinstance(spec.default, str) and not str(raw).strip()
            if not is_blank_text:
                default = "none" if spec.default in ("", ()) else spec.default
                fault = f"has an unusable value, so the default ({default}) applies"
                self._add_notice(origin, spec, fault)
                break
        return spec.default, DEFAULT_ORIGIN

    def _candidates(self, spec: Option) -> Iterator[tuple[str, object]]:
        """Yield the origin and raw value of each variable that is set, then of the file's."""
        for variable in spec.variables:
            name = self._prefix + variable
            if name in self._environ:
                yield name, self._environ[name]
        blocks = (block for block in self._replaced_whole if spec.key.startswith(f"{block}."))
        deciding_key = next(blocks, spec.key)
        for layer in reversed(self._layers):
            if layer.lookup(deciding_key) is None:
                continue
            raw = layer.lookup(spec.key)
            if raw is not None:
                yield layer.origin, raw
            return

    def _add_notice(self, origin: str, spec: Option, fault: str) -> None:
        self.notices.append(Problem(f"{origin}: {spec.key} {fault}.", f"Set it to {spec.wanted}."))
