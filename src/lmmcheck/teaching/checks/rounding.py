"""The range of an expression as each rounded input varies within its rounding interval.

Interval arithmetic is exact for an input that occurs once, and too wide for one that is repeated,
as in a / (a + b). Repeated inputs are bisected, by branch and bound (Moore and Skelboe). The
result always contains the true range. It exceeds it by 1e-6 of its width, or by under 1e-3 if an
extremum is in the interior of the box, where the limit on bisections is reached first.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import count, islice, product

from lmmcheck.teaching.errors import UndecidedError
from lmmcheck.teaching.interval import UNDEFINED_MESSAGE, DecimalInterval

Box = Mapping[str, DecimalInterval]

_RELATIVE_TOLERANCE = Decimal("1e-6")
_MAX_BISECTION_COUNT = 2_000
_MAX_CORNER_COUNT = 64


def compute_enclosure(
    function: Callable[[Box], DecimalInterval], box: Box, repeated_names: Sequence[str]
) -> DecimalInterval:
    """`function` uses interval arithmetic, and reads each of `repeated_names` more than once."""
    naive_range = function(box)
    if not repeated_names or naive_range.is_point or not naive_range.is_finite:
        return naive_range

    def evaluate_boxes(*sub_boxes: Box) -> Iterator[tuple[Box, DecimalInterval]]:
        for sub_box in sub_boxes:
            with suppress(UndecidedError):  # The sub-box is outside the domain of a root or a log.
                yield sub_box, function(sub_box)

    def fix_repeated_inputs(values: Sequence[Decimal]) -> Box:
        points = map(DecimalInterval.from_values, values)
        return {**box, **dict(zip(repeated_names, points, strict=True))}

    corners = islice(product(*(box[name].endpoints for name in repeated_names)), _MAX_CORNER_COUNT)
    corner_values = [
        endpoint
        for _, interval in evaluate_boxes(*map(fix_repeated_inputs, corners))
        for endpoint in interval.endpoints
    ]
    corner_range = max(corner_values) - min(corner_values) if corner_values else 0
    tolerance = _RELATIVE_TOLERANCE * corner_range

    def find_bound(sign: int) -> Decimal:
        """Minimise `sign` * function: 1 gives the lower bound, and -1 the upper bound."""

        def get_minimum(interval: DecimalInterval) -> Decimal:
            return min(sign * interval.low, sign * interval.high)

        best_value = min((sign * value for value in corner_values), default=Decimal("inf"))
        tie_breaker = count(1)
        # Among equal lower bounds, the deepest sub-box is bisected first.
        queue = [(get_minimum(naive_range), 0, 0, box)]
        for _ in range(_MAX_BISECTION_COUNT):
            if best_value - queue[0][0] <= tolerance:
                break
            _, negative_depth, _, sub_box = heapq.heappop(queue)
            name = repeated_names[-negative_depth % len(repeated_names)]
            halves = (
                {**sub_box, name: DecimalInterval.from_values(endpoint, sub_box[name].midpoint)}
                for endpoint in sub_box[name].endpoints
            )
            for half, interval in evaluate_boxes(*halves):
                entry = get_minimum(interval), negative_depth - 1, next(tie_breaker), half
                heapq.heappush(queue, entry)
            centre = fix_repeated_inputs([sub_box[key].midpoint for key in repeated_names])
            for _, interval in evaluate_boxes(centre):
                best_value = min(best_value, get_minimum(interval))
            if not queue:
                raise UndecidedError(UNDEFINED_MESSAGE)
        return sign * queue[0][0]

    return DecimalInterval(find_bound(1), find_bound(-1))
