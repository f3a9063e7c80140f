"""R's serialization format, versions 2 and 3 ("R Internals", section 1.8). No R code runs.

Vectors are decoded on demand. Functions, environments and byte code, which a data frame's
attributes or a workspace can contain, are only skipped. The package rdata fails on several of
those, and misreads compact vectors.
"""

import math
import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache, cached_property, partial
from io import SEEK_CUR, BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.errors import InputError


class RType(IntEnum):
    SYMBOL = 1
    PAIRLIST = 2
    ENVIRONMENT = 4
    CALL = 6
    STRING = 9
    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    COMPLEX = 15
    CHARACTER = 16
    LIST = 19
    EXPRESSION = 20
    BYTE_CODE = 21
    EXTERNAL_POINTER = 22
    WEAK_REFERENCE = 23
    RAW = 24
    S4 = 25
    ALTREP = 238
    REFERENCE = 255


_PAIR_TYPES = {2, 3, 5, 6, 17}  # pairlist, closure, promise, call, dots
_PRIMITIVE_TYPES = {7, 8}  # functions that are stored by name
_NAMED_ENVIRONMENT_TYPES = {247, 248, 249}  # persistent, package, namespace
_SINGLETON_TYPES = {241, 242, 250, 251, 252, 253, 254}  # NULL, the global environment and others
# In byte code: pairs with attributes, and the use and the definition of a repeated pair.
_ATTRIBUTED_PAIR_TYPES, _REPEAT_USE, _REPEAT_DEFINITION = {239, 240}, 243, 244
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN1, _IS_UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_INTEGER_NA = -(2**31)


@dataclass(frozen=True)
class RObject:
    """`values` are floats with NaN for NA, strings with None for NA, or a list's objects.

    Those of a pairlist are (name, object) pairs.
    """

    type: int
    length: int = 0
    load_values: Callable[[], Any] = tuple
    attributes: Mapping[str, "RObject"] = field(default_factory=dict)

    @cached_property
    def values(self) -> Any:
        return self.load_values()

    def get_attribute(self, name: str) -> list[Any]:
        return list(self.attributes[name].values) if name in self.attributes else []

    def has_class(self, *class_names: str) -> bool:
        return any(name in class_names for name in self.get_attribute("class"))


def parse_r_objects(content: bytes, encoding: str | None) -> dict[str, RObject]:
    """Return the objects of a workspace by name, or the object of an RDS file under the key "".

    `encoding` overrides the file's, for strings that do not declare their own.
    """
    if not (header := re.match(rb"(RD[ABX][23]\r?\n)?([ABX])\r?\n", content)):
        raise ValueError("It does not begin as the files of saveRDS() and save() do")
    stream = BytesIO(content)
    stream.seek(header.end())
    try:
        root = _SerializationParser(stream, header[2], encoding).read_object()
    except RecursionError:
        raise InputError(
            "It has an object that is nested hundreds of levels deep, such as a very long formula. "
            "Save the data frame alone, with saveRDS()."
        ) from None
    return _get_entries(root) if header[1] else {"": root}


def _get_entries(pairlist: RObject) -> dict[str, RObject]:
    return dict(pairlist.values)


class _SerializationParser:
    """`format_code` is X for big-endian, B for little-endian and A for text."""

    def __init__(self, stream: BytesIO, format_code: bytes, encoding: str | None) -> None:
        self._stream, self._is_text = stream, format_code == b"A"
        self._is_big_endian = format_code == b"X"
        self._references: list[RObject] = []
        version, _, _ = (self._read_integer() for _ in range(3))
        if version not in (2, 3):
            raise ValueError(f"Its format has version {version}, not 2 or 3")
        native = self._read_bytes(self._read_integer()).decode() if version == 3 else "ASCII"
        # R in the C locale declares ASCII, but stores whatever bytes it has read.
        is_ascii = re.search("ASCII|ANSI_X3", native)
        self._encoding = encoding or ("utf-8" if is_ascii else native)

    def read_object(self, flags: int | None = None) -> RObject:
        flags = self._read_integer() if flags is None else flags
        type_code = flags & 0xFF
        if type_code in _SINGLETON_TYPES:
            return RObject(type_code)
        if type_code == RType.REFERENCE:
            return self._references[(flags >> 8 or self._read_integer()) - 1]
        if type_code in _PAIR_TYPES:
            return self._read_pairlist(flags)
        if type_code == RType.ALTREP:
            class_info, state, attributes = (self.read_object() for _ in range(3))
            vector = _expand_altrep(class_info.values[0][1].values[0], state)
            return replace(vector, attributes=_get_entries(attributes))
        if type_code == RType.SYMBOL:
            name = (self._read_string()[0] or b"").decode(errors="replace")
            self._references.append(RObject(type_code, 1, lambda: [name]))
            return self._references[-1]
        if type_code == RType.ENVIRONMENT or type_code in _NAMED_ENVIRONMENT_TYPES:
            self._references.append(RObject(type_code))
            self._read_integer()
            # An enclosure, a frame, a hash table and attributes; or else the parts of a name.
            self._skip_objects(4 if type_code == RType.ENVIRONMENT else self._read_integer())
            return RObject(type_code)
        body = self._read_body(type_code)
        if flags & _HAS_ATTRIBUTES:
            return replace(body, attributes=_get_entries(self.read_object()))
        return body

    def _read_pairlist(self, flags: int) -> RObject:
        entries = []
        while flags & 0xFF in _PAIR_TYPES:
            if flags & _HAS_ATTRIBUTES:
                self.read_object()
            # The tag of a closure or a promise is its environment, which has no name.
            name = "".join(self.read_object().values) if flags & _HAS_TAG else ""
            entries.append((name, self.read_object()))
            flags = self._read_integer()
        # NULL ends a proper pairlist, but the state of an ALTREP vector ends in a value.
        if (last := self.read_object(flags)).type not in _SINGLETON_TYPES:
            entries.append(("", last))
        return RObject(RType.PAIRLIST, len(entries), lambda: entries)

    def _read_body(self, type_code: int) -> RObject:
        if type_code in (RType.LOGICAL, RType.INTEGER):
            integers = self._read_array("i4", length := self._read_integer())
            return RObject(
                type_code, length, lambda: np.where(integers == _INTEGER_NA, np.nan, integers)
            )
        if type_code == RType.DOUBLE:
            doubles = self._read_array("f8", length := self._read_integer())
            return RObject(type_code, length, partial(doubles.astype, np.float64))
        if type_code == RType.CHARACTER:
            length, offset = self._read_integer(), self._stream.tell()
            self._skip_strings(length)
            return RObject(type_code, length, partial(self._load_strings, offset, length))
        if type_code in (RType.LIST, RType.EXPRESSION):
            elements = [self.read_object() for _ in range(self._read_integer())]
            return RObject(type_code, len(elements), lambda: elements)
        self._skip_body(type_code)
        return RObject(type_code)

    def _skip_body(self, type_code: int) -> None:
        if type_code == RType.COMPLEX:
            self._read_array("f8", 2 * self._read_integer())
        elif type_code == RType.RAW:
            self._read_array("u1", self._read_integer())
        elif type_code in _PRIMITIVE_TYPES or type_code == RType.STRING:
            if (length := self._read_integer()) >= 0:
                self._read_bytes(length)
        elif type_code in (RType.EXTERNAL_POINTER, RType.WEAK_REFERENCE):
            self._references.append(RObject(type_code))
            self._skip_objects(2 if type_code == RType.EXTERNAL_POINTER else 0)
        elif type_code == RType.BYTE_CODE:
            self._read_integer()
            self._skip_byte_code()
        elif type_code != RType.S4:
            raise ValueError(f"It has an object of the unknown type {type_code}")

    def _skip_objects(self, count: int) -> None:
        for _ in range(count):
            self.read_object()

    def _skip_byte_code(self) -> None:
        self.read_object()
        for _ in range(self._read_integer()):
            self._skip_constant()

    def _skip_constant(self) -> None:
        """Skip a byte-code constant, in which each pair is preceded by its type and has a tag."""
        remaining_count = 1
        while remaining_count:
            remaining_count -= 1
            type_code = self._read_integer()
            if type_code == _REPEAT_DEFINITION:
                _, type_code = self._read_integer(), self._read_integer()
            if type_code == _REPEAT_USE:
                self._read_integer()
            elif type_code == RType.BYTE_CODE:
                self._skip_byte_code()
            elif type_code in {RType.PAIRLIST, RType.CALL, *_ATTRIBUTED_PAIR_TYPES}:
                self._skip_objects(2 if type_code in _ATTRIBUTED_PAIR_TYPES else 1)
                remaining_count += 2
            else:
                self.read_object()

    def _read_string(self) -> tuple[bytes | None, int]:
        """Return the bytes, or None for NA, and the flags."""
        flags, length = self._read_integer(), self._read_integer()
        return None if length < 0 else self._read_bytes(length), flags

    def _skip_strings(self, count: int) -> None:
        if self._is_text:
            for _ in range(count):
                self._read_string()
            return
        # Unused text columns are most of the work of parsing, so this loop has few calls.
        unpack_length = struct.Struct(">4xi" if self._is_big_endian else "<4xi").unpack
        for _ in range(count):
            (length,) = unpack_length(self._read_bytes(8))
            if length > 0:
                self._stream.seek(length, SEEK_CUR)

    def _load_strings(self, offset: int, count: int) -> list[str | None]:
        previous_offset, decode_string = self._stream.tell(), cache(self._decode_string)
        self._stream.seek(offset)
        texts = [decode_string(*self._read_string()) for _ in range(count)]
        self._stream.seek(previous_offset)
        return texts

    def _decode_string(self, content: bytes | None, flags: int) -> str | None:
        # R itself reads Latin-1 as its superset Windows-1252.
        encoding = "cp1252" if flags & _IS_LATIN1 else self._encoding
        encoding = "utf-8" if flags & _IS_UTF8 else encoding
        try:
            return None if content is None else content.decode(encoding)
        except UnicodeDecodeError:
            raise InputError(
                f"The text {content!r:.60} is not {encoding}. Name its encoding, as in "
                "--encoding cp1252."
            ) from None

    def _read_integer(self) -> int:
        if self._is_text:
            word = self._read_line()
            return _INTEGER_NA if word == b"NA" else int(word)
        content = self._read_bytes(4)
        return int.from_bytes(content, "big" if self._is_big_endian else "little", signed=True)

    def _read_array(self, dtype: str, length: int) -> NDArray[Any]:
        if not self._is_text:
            stored_type = np.dtype(dtype).newbyteorder(">" if self._is_big_endian else "<")
            return np.frombuffer(self._read_bytes(length * stored_type.itemsize), stored_type)
        if dtype == "i4":
            return np.array([self._read_integer() for _ in range(length)])
        words = [self._read_line().decode() for _ in range(length)]
        return np.array([_parse_double(word) for word in words] if dtype == "f8" else [])

    def _read_bytes(self, length: int) -> bytes:
        if self._is_text:  # Written with the escapes of C.
            line = re.sub(rb"\\(.)", lambda m: b"?" if m[1] == b"?" else m[0], self._read_line())
            return line.decode("unicode_escape").encode("latin-1")
        if len(content := self._stream.read(length)) != length:
            raise ValueError("It is truncated")
        return content

    def _read_line(self) -> bytes:
        if not (line := self._stream.readline()).endswith(b"\n"):
            raise ValueError("It is truncated")
        return line.rstrip(b"\r\n")


def _parse_double(word: str) -> float:
    return math.nan if word == "NA" else float.fromhex(word) if "x" in word else float(word)


def _expand_altrep(class_name: str, state: RObject) -> RObject:
    """Expand one of base R's alternative representations to an ordinary vector.

    A representation defined by another package has the type ALTREP and no values.
    """
    if class_name in ("compact_intseq", "compact_realseq"):
        length, start, step = state.values
        type_code = RType.INTEGER if class_name == "compact_intseq" else RType.DOUBLE
        return RObject(type_code, int(length), lambda: start + step * np.arange(length))
    if class_name.startswith("wrap_"):
        wrapped: RObject = state.values[0][1]
        return wrapped
    if class_name == "deferred_string":
        (_, numbers), (_, options) = state.values
        return RObject(RType.CHARACTER, numbers.length, partial(_format_numbers, numbers, options))
    return RObject(RType.ALTREP)


def _format_numbers(numbers: RObject, options: RObject) -> list[str | None]:
    """R's as.character(), but NaN is missing. `options` has scipen and an attribute OutDec."""
    distinct_numbers, indices = np.unique(numbers.values, return_inverse=True)
    decimal_mark = (options.get_attribute("OutDec") or ["."])[0]
    texts: list[str | None] = []
    for number in distinct_numbers.tolist():
        if math.isnan(number):
            texts.append(None)
        elif numbers.type == RType.INTEGER:
            texts.append(str(int(number)))
        else:
            texts.append(_format_double(number, options.values[0]).replace(".", decimal_mark))
    return [texts[index] for index in indices.tolist()]


def _format_double(number: float, scipen: float) -> str:
    """Use 15 digits, in fixed notation unless that is over `scipen` characters longer."""
    if math.isinf(number):
        return "Inf" if number > 0 else "-Inf"
    number += 0.0  # No negative zero.
    mantissa, exponent = f"{number:.14e}".split("e")
    mantissa = mantissa.rstrip("0")
    decimal_count = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    fixed, scientific = f"{number:.{decimal_count}f}", f"{mantissa.rstrip('.')}e{exponent}"
    return fixed if len(fixed) <= len(scientific) + scipen else scientific
