"""Reading a TOML file against a strict schema, with one-line error messages."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, ValidationError, model_validator
from pydantic_core import ErrorDetails, core_schema

from lmmcheck.data.text_files import decode_text, read_bytes
from lmmcheck.data.toml_syntax import parse_toml
from lmmcheck.errors import InputError, format_value, suggest_name
from lmmcheck.size_limits import MAX_TEXT_FILE_BYTES

_EXPECTED_VALUES = {
    "string_type": "text in quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list, as in [1, 2]",
    **dict.fromkeys(["dict_type", "is_instance_of"], "a table, as in { key = value }"),
}


class Section(BaseModel):
    """A TOML table. Values are never coerced, and unknown keys are errors."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", defer_build=True)

    example: ClassVar[str] = "{ key = value }"
    # Hints for keys that are often missing or misplaced.
    key_hints: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, table: object) -> object:
        if isinstance(table, cls):
            return table
        if not isinstance(table, dict):
            raise InputError(f"Found {format_value(table)}. Write a table, as in {cls.example}.")
        for key in table:
            if key not in cls.model_fields:
                hint = cls.key_hints.get(key) or suggest_name(str(key), cls.model_fields)
                raise InputError(f"Unknown key {format_value(key)}. {hint}")
        for key, field in cls.model_fields.items():
            if field.is_required() and key not in table:
                raise InputError(f"The key {key!r} is missing. {cls.key_hints.get(key, 'Add it.')}")
        return table


def validate_with(validator: Callable[[Any], object]) -> GetPydanticSchema:
    """Build an annotation that calls `validator`, which converts a value or raises InputError."""
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(validator))


AnySection = TypeVar("AnySection", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    """Errors do not name `path`: the caller adds it with `locate_errors`."""
    return parse_toml(read_text(path))


def read_text(path: Path) -> str:
    text = decode_text(read_bytes(path, MAX_TEXT_FILE_BYTES), "utf-8", "Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text)


def validate_section(schema: type[AnySection], table: Mapping[str, Any]) -> AnySection:
    try:
        return schema.model_validate(dict(table))
    except ValidationError as error:
        raise InputError(_format_validation_error(error.errors()[0])) from None


def format_key_path(*keys: str | int) -> str:
    """Join `keys` as a dotted TOML key: truth.random."1 | id".variance."""
    return ".".join(
        key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False)
        for key in map(str, keys)
    )


def _format_validation_error(error: ErrorDetails) -> str:
    keys = error["loc"]
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif expected := _EXPECTED_VALUES.get(error["type"]):
        message = f"Found {format_value(error['input'])}. Write {expected}."
    else:
        message = f"Found {format_value(error['input'])}. {error['msg'].replace('Input', 'It', 1)}."
    return f"{format_key_path(*keys)}: {message}" if keys else message
