"""The structures that `residual` can name. The oracle has its own registry of matrices."""

from lmmcheck.errors import InputError, suggest_name
from lmmcheck.model.structures.autoregressive import (
    AutoregressiveStructure,
    ContinuousAutoregressiveStructure,
)
from lmmcheck.model.structures.base import Structure
from lmmcheck.model.structures.exchangeable import ExchangeableStructure
from lmmcheck.model.structures.unstructured import UnstructuredStructure

STRUCTURES: dict[str, Structure] = {
    structure.name: structure
    for structure in (
        ExchangeableStructure(),
        AutoregressiveStructure(),
        ContinuousAutoregressiveStructure(),
        UnstructuredStructure(),
    )
}


def get_structure(name: str) -> Structure:
    if name not in STRUCTURES:
        raise InputError(f"There is no structure {name!r}. {suggest_name(name, STRUCTURES)}")
    return STRUCTURES[name]


def format_structure_list() -> str:
    """Return text such as "cs(1 | g), ar1(t | g) or un(t | g)"."""
    *others, last = (structure.syntax for structure in STRUCTURES.values())
    return f"{', '.join(others)} or {last}"
