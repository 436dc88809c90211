"""Summaries of draws of shape (chains, draws, ...), whose estimators agree with ArviZ's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tindra import _core

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt

    _Floats = npt.NDArray[np.float64]

__all__ = ["Summary", "ess", "mcse", "rhat", "summarise"]

# The fields of `mcmc::Statistics` in order, and how each is printed.
_FORMATS = {
    "mean": "#.4g",
    "sd": "#.4g",
    "q5": "#.4g",
    "median": "#.4g",
    "q95": "#.4g",
    "mcse_mean": "#.2g",
    "mcse_sd": "#.2g",
    "ess_bulk": ".0f",
    "ess_tail": ".0f",
    "r_hat": ".3f",
}
_COLUMNS = tuple(_FORMATS)
_MOST_ROWS = 40


def _statistics(operation: str, draws: npt.ArrayLike, *, everything: bool) -> _Floats:
    """The columns, along a last axis behind the shape of one draw."""
    import numpy as np  # Here, to keep `import tindra` quick.

    x = np.asarray(draws)
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{operation}: received {x.dtype}, expected real numbers")
    if x.ndim < 2:
        raise ValueError(f"{operation}: received shape {x.shape}, expected (chains, draws, ...)")
    flat = np.ascontiguousarray(x, np.float32 if x.dtype == np.float32 else np.float64)
    rows = _core.summarise(flat.reshape(*x.shape[:2], math.prod(x.shape[2:])), everything)
    return rows.reshape(*x.shape[2:], len(_COLUMNS))


def _column(operation: str, draws: npt.ArrayLike, column: str) -> Any:
    rows = _statistics(operation, draws, everything=operation == "mcse")
    return rows.take(_COLUMNS.index(column), axis=-1)


def _by_method(operation: str, draws: npt.ArrayLike, method: str, known: tuple[str, str]) -> Any:
    if method not in known:
        raise ValueError(
            f"{operation}: received method {method!r}, expected {known[0]!r} or {known[1]!r}"
        )
    return _column(operation, draws, f"{operation}_{method}")


def rhat(x: npt.ArrayLike, /) -> Any:
    """The rank-normalised split R-hat of each element of the draws `x`, which are (chains, draws,
    ...).

    Above 1.01, the chains disagree.
    """
    return _column("rhat", x, "r_hat")


def ess(x: npt.ArrayLike, /, method: Literal["bulk", "tail"] = "bulk") -> Any:
    """The effective sample size of each element.

    Args:
        x: Draws, as (chains, draws, ...).
        method: "bulk" is for the centre, and "tail" for the 5% and 95% quantiles.
    """
    return _by_method("ess", x, method, ("bulk", "tail"))


def mcse(x: npt.ArrayLike, /, method: Literal["mean", "sd"] = "mean") -> Any:
    """The Monte Carlo standard error of a statistic of each element.

    Args:
        x: Draws, as (chains, draws, ...).
        method: The statistic, which is the mean or the standard deviation.
    """
    return _by_method("mcse", x, method, ("mean", "sd"))


class Summary:
    """A table with a row for each scalar, such as `z[3]`, and a column for each statistic.

    `summary["z[3]", "mean"]` is a number, `summary["z[3]"]` a dict by column, and `summary["mean"]`
    an array in the order of `rows`. If a row has a column's name, the name alone means the column,
    and `row` gives the other.

    Args:
        rows: The label of each row.
        values: The numbers, as (rows, columns).
    """

    columns = _COLUMNS

    def __init__(self, rows: Sequence[str], values: _Floats) -> None:
        self.rows = tuple(rows)
        self.values = values
        self._positions = {label: i for i, label in enumerate(self.rows)}

    def row(self, label: str) -> dict[str, float]:
        """The statistics in the row called `label`, by the names of their columns."""
        if label not in self._positions:
            example = f", such as {self.rows[0]!r}" if self.rows else ""
            raise KeyError(f"summary: received {label!r}, expected a row's label{example}")
        return dict(zip(self.columns, self.values[self._positions[label]].tolist(), strict=True))

    def __getitem__(self, key: str | tuple[str, str]) -> Any:
        if isinstance(key, tuple):
            label, column = key
            if column not in self.columns:
                raise KeyError(f"summary: received column {column!r}, expected one of {_COLUMNS}")
            return self.row(label)[column]
        return self.values[:, self.columns.index(key)] if key in self.columns else self.row(key)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def to_pandas(self) -> Any:
        """The table as a `pandas.DataFrame`."""
        import pandas

        return pandas.DataFrame(self.values, list(self.rows), list(self.columns), copy=True)

    def _lines(self, positions: Sequence[int]) -> list[str]:
        table = [["", *self.columns]]
        for i in positions:
            cells = map(format, self.values[i].tolist(), _FORMATS.values())
            table.append([self.rows[i], *(cell.removesuffix(".") for cell in cells)])
        first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in table]

    def __str__(self) -> str:
        return "\n".join(self._lines(range(len(self))))

    def __repr__(self) -> str:
        if len(self) <= _MOST_ROWS:
            return str(self)
        half = _MOST_ROWS // 2
        lines = self._lines(range(-half, half))
        gap = f"... {len(self) - _MOST_ROWS} more rows, which print() shows"
        return "\n".join([lines[0], *lines[half + 1 :], gap, *lines[1 : half + 1]])


def summarise(draws: Mapping[str, npt.ArrayLike], /) -> Summary:
    """The moments, quantiles and diagnostics of each element of each of `draws`."""
    import numpy as np

    if not isinstance(draws, Mapping):
        raise TypeError(f"summarise: received {type(draws).__name__}, expected a dict of arrays")
    labels: list[str] = []
    blocks = [np.empty((0, len(_COLUMNS)))]
    for name, x in draws.items():
        block = _statistics(f"summarise of {name!r}", x, everything=True)
        indices = np.ndindex(block.shape[:-1])
        labels += (f"{name}{list(index) if index else ''}" for index in indices)
        blocks.append(block.reshape(-1, len(_COLUMNS)))
    return Summary(labels, np.concatenate(blocks))
