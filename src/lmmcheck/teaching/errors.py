"""The reasons for which a well-formed expression can have no value."""


class UndecidedError(Exception):
    """A quantity is unavailable or undefined, so a check that needs it is undecided."""


class NoEstimateError(UndecidedError):
    """The data give no such estimate. A search skips these cases and counts them."""


class NotConstantError(Exception):
    """A quantity differs between rows, so a check that states a single value for it is false."""
