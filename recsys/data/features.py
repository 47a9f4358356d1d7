"""Attribute tables as vectors."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array, hstack

from recsys.arrays import Sparse, unit_rows
from recsys.data.ids import IdIndex

_QUANTILES = np.linspace(0, 1, 7)
_PROSE = 5
"""Labels with more words than this, on average, are read word by word."""
_WORD_WEIGHT = 0.5


def features(table: pd.DataFrame | None, index: IdIndex) -> Sparse:
    """TF-IDF vectors of length 1, a row for each id of `index`; empty where nothing is known.

    The terms are labels, the words of titles and other prose, and for numbers the two nearest of
    a few quantiles. A term that only one row has links it to no other, and is left out. Each
    column is scaled by itself, so that the rare words of a title do not drown a genre.
    """
    blocks = [csr_array((len(index), 0))]
    if table is not None:
        table = table.reindex(index.ids).reset_index(drop=True)
        blocks += [_block(column.dropna(), len(index)) for _, column in table.items()]
    return unit_rows(hstack(blocks, format="csr")).sorted_indices()


def _block(column: pd.Series, rows: int) -> Sparse:
    if pd.api.types.is_numeric_dtype(column):
        return _tf_idf(_quantile_shares(column.astype(float), rows))
    text = column.astype("str").str.casefold()
    labels = text.str.split("|").explode().astype("str").str.strip()
    if column.name == "title" or labels.str.count(" ").mean() + 1 > _PROSE:
        return _WORD_WEIGHT * _tf_idf(_counts(text.str.findall(r"\w\w+").explode(), rows))
    return _tf_idf(_counts(labels, rows))


def _counts(terms: pd.Series, rows: int) -> Sparse:
    terms = terms[terms.notna() & (terms != "")]
    term, names = pd.factorize(terms, sort=True)
    return _matrix(np.ones(len(term)), terms.index.to_numpy(), term, (rows, len(names)))


def _quantile_shares(numbers: pd.Series, rows: int) -> Sparse:
    """Each number is shared between the quantiles on either side, so near numbers overlap."""
    numbers = numbers[np.isfinite(numbers)]
    if numbers.empty:
        return csr_array((rows, 0))
    knots = np.unique(np.quantile(numbers, _QUANTILES))
    below, beyond = np.divmod(np.interp(numbers, knots, np.arange(len(knots))), 1)
    row, term = np.tile(numbers.index, 2), np.r_[below, below + 1]
    return _matrix(np.r_[1 - beyond, beyond], row, term, (rows, len(knots) + 1))


def _matrix(
    values: np.ndarray, row: np.ndarray, term: np.ndarray, shape: tuple[int, int]
) -> Sparse:
    matrix = coo_array((values, (row.astype(np.int32), term.astype(np.int32))), shape).tocsr()
    matrix.eliminate_zeros()
    return matrix


def _tf_idf(counts: Sparse) -> Sparse:
    having = np.bincount(counts.indices, minlength=counts.shape[1])
    shared = counts[:, having > 1]
    shared.data *= np.log((1 + counts.shape[0]) / having[having > 1])[shared.indices]
    return unit_rows(shared)
