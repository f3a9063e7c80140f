"""Drawing the mask of observed rows from [missing]."""

from dataclasses import replace

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.data import is_missing
from lmmcheck.errors import locate_errors
from lmmcheck.generation.config.schema import MissingnessSpec
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.language import Call, Node, walk_tree
from lmmcheck.model import as_numbers


def draw_observed_mask(missing: MissingnessSpec, scope: DrawScope) -> BoolArray:
    """Draw the row mask, as (replicates or 1, rows); shared if no probability is fractional."""
    table, node = scope.table, missing.probability
    with locate_errors("missing.probability"):
        probability = as_numbers(scope.evaluate_node(node), node)
        if np.isnan(probability).any():
            probability = np.where(
                np.isnan(probability) & _find_rows_without_predecessor(node, scope),
                0.0,
                probability,
            )
        scope.require_valid(
            (probability >= 0) & (probability <= 1), node, probability, "It must be from 0 to 1."
        )
    if len(probability) == 1 and ((probability == 0) | (probability == 1)).all():
        is_dropped = table.row_mask & (probability == 1)
    else:
        is_dropped = table.row_mask & (
            scope.generator.random((table.replicate_count, table.row_count)) < probability
        )
    if missing.dropout:
        with locate_errors("missing.dropout"):
            time, units = (
                scope.evaluate_times(missing.dropout[0]),
                scope.evaluate_units(missing.dropout[1]),
            )
        is_dropped, time, codes = np.broadcast_arrays(is_dropped, time, units.codes)
        dropout_times = np.full((len(is_dropped), units.count), np.inf)
        replicate, row = np.divmod(np.flatnonzero(is_dropped), is_dropped.shape[1])
        cells = replicate * units.count + codes[replicate, row]
        np.minimum.at(dropout_times.reshape(-1), cells, time[replicate, row])
        is_dropped = is_dropped | (time > units.broadcast_to_rows(dropout_times))
    return np.asarray(table.row_mask & ~is_dropped)


def _find_rows_without_predecessor(node: Node, scope: DrawScope) -> BoolArray:
    """Find the rows where previous() is undefined. Only there may the probability be NaN."""
    has_no_predecessor, isolated_scope = (
        np.zeros((1, 1), bool),
        replace(scope, generator=np.random.default_rng(0)),
    )
    for part in walk_tree(node):
        if isinstance(part, Call) and part.function == "previous":
            has_no_predecessor = has_no_predecessor | is_missing(isolated_scope.evaluate_node(part))
    return has_no_predecessor
