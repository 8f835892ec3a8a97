"""Declaring settings as dataclass fields, and resolving them from files and variables."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from memdeck_core.errors import Problem

T = TypeVar("T")

DEFAULT_ORIGIN = "default"
_LARGEST = 1e12
"""As good as no limit, yet within what NumPy, Arrow and timeouts take."""
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}

_KINDS = {
    bool: "true or false",
    str: "text",
    int: "a whole number",
    float: "a number",
    tuple: "a list of texts",
}


@dataclass(frozen=True)
class Option:
    """One setting: its key in a file, and its variables (without prefix), strongest first."""

    key: str
    variables: tuple[str, ...]
    default: Any
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    secret: bool = False

    def parse(self, raw: object) -> Any:
        """The value that `raw` stands for, clamped to its range, or None if it is unusable."""
        if isinstance(self.default, bool):
            if isinstance(raw, str):
                return _BOOLEANS.get(raw.strip().lower())
            return raw if isinstance(raw, bool) else None
        if isinstance(self.default, str):
            text = raw.strip() if isinstance(raw, str) and "\0" not in raw else ""
            return text if text and (not self.choices or text in self.choices) else None
        if isinstance(self.default, tuple):
            return _parse_list(raw)
        return self._parse_number(raw)

    def is_adjusted(self, raw: object) -> bool:
        """Return whether `parse` gives another number than `raw`, by clamping or rounding it."""
        if type(self.default) not in (int, float):
            return False
        number = self._parse_number(raw)
        return number is not None and number != float(str(raw))

    @property
    def wanted(self) -> str:
        """The values that it takes, in words that follow "Set it to"."""
        kind = " or ".join(self.choices) or _KINDS[type(self.default)]
        if type(self.default) not in (int, float):
            return kind
        if self.low == -math.inf:
            return kind
        if self.high == math.inf:
            return f"{kind}, at least {self.low:,}"
        return f"{kind} from {self.low:,} to {self.high:,}"

    def _parse_number(self, raw: object) -> float | None:
        if isinstance(raw, bool) or not isinstance(raw, str | int | float):
            return None
        try:
            number = float(raw)
        except (ValueError, OverflowError):
            return None
        if not math.isfinite(number):
            return None
        number = min(max(number, self.low, -_LARGEST), self.high, _LARGEST)
        return math.floor(number) if isinstance(self.default, int) else float(number)


def _parse_list(raw: object) -> tuple[str, ...] | None:
    """A list of texts, or one text split at its commas, as a variable has to be."""
    items = raw.split(",") if isinstance(raw, str) else raw
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return None
    texts = tuple(item.strip() for item in items if item.strip())
    return None if any("\0" in text for text in texts) else texts


def option(
    default: T,
    key: str,
    *variables: str,
    low: float = -math.inf,
    high: float = math.inf,
    choices: tuple[str, ...] = (),
    secret: bool = False,
) -> T:
    """Declare a dataclass field as a setting. Its type is that of `default`."""
    spec = Option(key, variables, default, low, high, choices, secret)
    return dataclasses.field(default=default, repr=not secret, metadata={"option": spec})


def options_of(section: Any) -> Iterator[tuple[str, Option]]:
    """The (field name, option) pairs of a settings dataclass."""
    for field in dataclasses.fields(section):
        if "option" in field.metadata:
            yield field.name, field.metadata["option"]


@dataclass(frozen=True)
class Layer:
    """The contents of one settings file."""

    origin: str
    values: Mapping[str, Any]

    def lookup(self, key: str) -> Any:
        value: Any = self.values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, Mapping) else None
        return value


@dataclass(frozen=True)
class Effective:
    """A setting as it applies, fit to show: a secret's value is masked."""

    key: str
    value: object
    origin: str


class Resolver:
    """Resolves options from layers, weakest first, and from variables, which beat them all."""

    def __init__(
        self,
        layers: Sequence[Layer],
        environ: Mapping[str, str],
        prefix: str,
        replaced_whole: tuple[str, ...] = (),
    ) -> None:
        self._layers = layers
        self._environ = environ
        self._prefix = prefix
        self._replaced_whole = replaced_whole
        self.effective: dict[str, Effective] = {}
        self.notices: list[Problem] = []

    def section(self, kind: type[T], **given: Any) -> T:
        """Build a settings dataclass, resolving every option that is not `given`."""
        resolved = {name: self.value(spec) for name, spec in options_of(kind) if name not in given}
        return kind(**resolved, **given)

    def value(self, spec: Option) -> Any:
        value, origin = spec.default, DEFAULT_ORIGIN
        for source, raw in self._candidates(spec):
            if (parsed := spec.parse(raw)) is not None:
                value, origin = parsed, source
                if spec.is_adjusted(raw):
                    self._note_adjusted(source, spec, parsed)
            elif isinstance(spec.default, str) and not str(raw).strip():
                continue
            else:
                self._note_unusable(source, spec)
            break
        shown = "(set)" if spec.secret and value else value
        self.effective[spec.key] = Effective(spec.key, shown, origin)
        return value

    def _candidates(self, spec: Option) -> Iterator[tuple[str, object]]:
        for suffix in spec.variables:
            if (name := self._prefix + suffix) in self._environ:
                yield name, self._environ[name]
        block = next((b for b in self._replaced_whole if spec.key.startswith(b + ".")), spec.key)
        for layer in reversed(self._layers):
            if layer.lookup(block) is not None:
                if (raw := layer.lookup(spec.key)) is not None:
                    yield layer.origin, raw
                return

    def _note_adjusted(self, origin: str, spec: Option, value: float) -> None:
        cause = f"{spec.key} cannot have that value, so {value:,} applies in its place."
        self.notices.append(Problem(f"{origin}: {cause}", f"Set it to {spec.wanted}."))

    def _note_unusable(self, origin: str, spec: Option) -> None:
        default = "none" if spec.default in ("", ()) else spec.default
        cause = f"{spec.key} has an unusable value, so the default ({default}) applies."
        self.notices.append(Problem(f"{origin}: {cause}", f"Set it to {spec.wanted}."))
