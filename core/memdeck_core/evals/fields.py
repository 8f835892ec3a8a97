"""The rules that all of Engram's file formats share."""

import math
import re
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from memdeck_core.clock import to_datetime, to_millis
from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line

CORRECT_IT = "Correct the file, and try again."

_LONGEST_NAME = 200
_KINDS = {
    "string_type": "a non-empty string",
    "list_type": "an array",
    "dict_type": "an object",
    "model_type": "an object",
    "bool_type": "true or false",
}


class FormatError(BadInputError):
    """The message begins with the field at fault."""

    def __init__(self, field: str | None, problem: str) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field = field

    def in_file(self, place: object) -> BadInputError:
        """For a person, who needs to know which file to correct."""
        return BadInputError(f"{place}: {self}", CORRECT_IT)


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def millis_of(moment: str) -> int:
    return to_millis(datetime.fromisoformat(moment))


def moment_of(millis: int) -> str:
    return to_datetime(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("must be a non-empty string")
    return value.strip().encode(errors="replace").decode()


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def safe_segment(name: str) -> str:
    leaves_its_folder = name in ("", ".", "..") or re.search(r"[/\\]", name) or PurePath(name).drive
    if leaves_its_folder or not name.isprintable():
        raise ValueError("must be a safe path segment: no slash or backslash, and not . or ..")
    if len(name.encode()) > _LONGEST_NAME:
        raise ValueError(f"must be at most {_LONGEST_NAME} bytes long")
    return name


def _moment(text: str) -> str:
    try:
        millis_of(text)
    except (ValueError, OverflowError):
        raise ValueError("must be an ISO 8601 time") from None
    return text


def _amount(value: Any) -> Any:
    if not is_number(value) or value < 0:
        raise ValueError("must be a number, 0 or more")
    return value


def _count(value: Any) -> int:
    if not is_number(value) or value < 0 or value != int(value):
        raise ValueError("must be a whole number, 0 or more")
    return int(value)


def _one(value: Any) -> int:
    if not is_number(value) or value != 1:
        raise ValueError("must be 1")
    return 1


def _strings(value: object) -> object:
    if not isinstance(value, list) or not all(map(_text_or_none, value)):
        raise ValueError("must be an array of non-empty strings")
    return value


Text = Annotated[str, Field(strict=True), AfterValidator(_text)]
MaybeText = Annotated[Text | None, BeforeValidator(_text_or_none)]
Texts = Annotated[list[Text] | None, BeforeValidator(_strings)]
Ids = Annotated[list[Text], BeforeValidator(_strings)]
Segment = Annotated[Text, AfterValidator(safe_segment)]
Moment = Annotated[Text, AfterValidator(_moment)]
MaybeMoment = Annotated[Moment | None, BeforeValidator(_text_or_none)]
Amount = Annotated[int | float, BeforeValidator(_amount)]
Count = Annotated[int, BeforeValidator(_count)]
Flag = Annotated[bool, Field(strict=True)]
Version = Annotated[int, BeforeValidator(_one)]


class Record(BaseModel):
    """Keys are in camel case in a file. Unknown ones are dropped."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True)

    def to_json(self, *without: str) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(without))


R = TypeVar("R", bound=BaseModel)


def parse(kind: type[R], data: object) -> R:
    """Raises a `FormatError` for the first fault."""
    try:
        return kind.model_validate(data, by_name=False)
    except ValidationError as error:
        first = error.errors()[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
    problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if first["type"] == "missing":
        problem = "is missing"
    elif first["type"] in _KINDS:
        problem = f"must be {_KINDS[first['type']]}"
    field = one_line(place.lstrip("."), 80)
    raise FormatError(field, f"{problem}.") if field else FormatError(None, f"The root {problem}.")
