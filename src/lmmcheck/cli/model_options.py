"""The options that specify a model and how to read its data, for `fit`, `audit` and `new`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from lmmcheck.errors import InputError

RepeatedOption = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)]


@Parameter(name="*", group="Model and data")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """
    Parameters
    ----------
    method
        REML (the default) or ML.
    weights
        A column of precision weights.
    residual
        A correlation structure, such as "cs(1 | g)", "ar1(t | g)", "car1(t | g)" or "un(t | g)".
    variance_by
        A column whose levels each have their own residual variance.
    factor
        COLUMN or COLUMN=a,b,c: make it a factor, with these levels first. Repeatable.
    numeric
        A column to read as numbers, though it is text or has value labels. Repeatable.
    wide
        Stack columns into the response: "site=hand,back" or "week=score_*".
    sheet
        The sheet of a workbook, or the data frame of an .RData file.
    decimal
        The file's decimal mark, where it could be a mark for thousands.
    encoding
        The file's encoding, if it is neither UTF-8 nor UTF-16.
    """

    method: str | None = None
    weights: str | None = None
    residual: str | None = None
    variance_by: str | None = None
    factor: RepeatedOption = None
    numeric: RepeatedOption = None
    wide: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def to_keyword_arguments(self) -> dict[str, Any]:
        """The options that were set, as keyword arguments of the API's functions."""
        from lmmcheck.api import split_factor_levels

        options = {key: value for key, value in asdict(self).items() if value is not None}
        factors = {}
        for declaration in options.pop("factor", ()):
            name, _, levels = (part.strip() for part in declaration.partition("="))
            if name in factors:
                raise InputError(f"--factor is given twice for {name!r}. Keep one.")
            factors[name] = split_factor_levels(levels)
        return options | {"factors": factors}


DEFAULT_MODEL_OPTIONS = ModelOptions()
