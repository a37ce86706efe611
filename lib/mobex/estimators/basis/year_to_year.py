"""The comparison from year to year, reduced to sums of squares.

Every year has the same spatial covariance. The years first count as independent, and then for less
by as much as a variance that is clustered over all of them says.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from mobex.estimators.basis.errors import IndependentErrors, errors_of
from mobex.estimators.basis.gibbs import Statistics
from mobex.estimators.basis.model import BasisOptions
from mobex.estimators.basis.timescales import Part, Timescales
from mobex.estimators.design import Design, compact_blocks
from mobex.estimators.linear import whitening

BLOCKS, DETRENDING_STEPS = 50, 10
# The weight of an area in a year that lacks it. Its zero would otherwise pass for local contrast.
ABSENT = 1e-9


class YearToYear:
    def __init__(
        self, timescales: Timescales, part: Part, year: Design, period: int, options: BasisOptions
    ) -> None:
        """`year` is the cross-section of one `period`, which shows the spatial covariance."""
        assert part.noise is not None
        self.present, self.times = timescales.present[:, part.kept], timescales.times[:, part.kept]
        self.term_count, self.scale = timescales.term_count, float(part.outcome.std())
        weights = 1 / part.noise if options.precision_weights else np.ones(len(part.noise))
        self.weights = weights / weights.mean()

        def errors_in(present: np.ndarray) -> IndependentErrors:
            return errors_of(
                year, self.weights * np.maximum(present, ABSENT), options.spatial_model
            )

        values = np.column_stack([year.observed.home, year.outcome / self.scale])
        setting = errors_in(self.present[period]).statistics(values)[0][0]
        distinct = {present.tobytes(): present for present in self.present}
        made = {
            k: errors_in(own).adjustment(year.covariates, setting) for k, own in distinct.items()
        }
        self.adjustments = [made[present.tobytes()] for present in self.present]
        self.values = np.dstack([part.columns, part.outcome / self.scale])
        self.blocks = np.arange(len(weights))
        if year.graph is not None:
            self.blocks = compact_blocks(year.graph.coordinates, year.rank, BLOCKS)
            if len(distinct) > 1:
                self._detrend_together()

    def _detrend_together(self) -> None:
        """Fit the areas' levels and trends under the spatial covariance, and not one by one.

        Neighbours with different years would otherwise keep different parts of what they share, in
        exposure and outcome alike. Conjugate gradients remove such local contrasts first.
        """
        lines = np.stack([self.present, self.times], axis=1)
        lines = (lines / np.linalg.norm(lines, axis=0))[..., None]
        sizes = self.values.std(axis=(0, 1))
        sizes[sizes == 0] = 1
        shape, years = (2, *self.values.shape[1:]), list(zip(lines, self.adjustments, strict=True))

        def normal_equations(flat: np.ndarray) -> np.ndarray:
            own = flat.reshape(shape)
            return np.ravel(sum(line * adjust((line * own).sum(axis=0)) for line, adjust in years))

        pairs = zip(years, self.values, strict=True)
        target = np.ravel(sum(line * adjust(values / sizes) for (line, adjust), values in pairs))
        scaling = sparse.diags_array(np.broadcast_to(1 / self.weights[:, None], shape).ravel())
        operator = LinearOperator((len(target),) * 2, normal_equations, dtype=float)
        found = cg(operator, target, M=scaling, maxiter=DETRENDING_STEPS)[0].reshape(shape)
        for line, values in zip(lines, self.values, strict=True):
            values -= sizes * (line * found).sum(axis=0)

    def statistics(self, linear: np.ndarray) -> tuple[Statistics, float]:
        """With the outcome's scale. The variance is clustered for Z's `linear` columns."""
        years, count = list(zip(self.adjustments, self.values, strict=True)), self.term_count
        products = np.sum([adjust.products(values) for adjust, values in years], axis=0)
        last = len(products) - 1
        adjusted, rank = _less_regression(products, [*range(count), last], range(count, last))
        reduced = adjusted.T @ products @ adjusted
        degrees_of_freedom = self.present.sum() - 2 * len(self.weights) - len(years) - rank

        error = _less_regression(products, [last], range(last))[0]
        scores = sum(adjust(own @ adjusted[:, linear]) * (own @ error) for adjust, own in years)
        clustered = sum((np.bincount(self.blocks, one) ** 2).sum() for one in np.transpose(scores))
        modelled = (
            (error.T @ products @ error).item()
            / degrees_of_freedom
            * np.diag(reduced)[linear].sum()
        )
        widening = max(1.0, clustered / modelled) if modelled > 0 else 1.0
        return Statistics.of(
            reduced[None], [0], [0], [1], int(degrees_of_freedom / widening)
        ), self.scale


def _less_regression(
    products: np.ndarray, wanted: list[int], others: range
) -> tuple[np.ndarray, int]:
    """The combinations of all columns that are some of them less their regression on others."""
    given = list(others)
    sizes = np.sqrt(np.diag(products)[given].clip(0))
    scale = 1 / np.where(sizes > 0, sizes, np.inf)[:, None]
    root = scale * whitening(scale * products[np.ix_(given, given)] * scale.T)
    mapping = np.eye(len(products))[:, wanted]
    mapping[given] -= root @ (root.T @ products[np.ix_(given, wanted)])
    return mapping, root.shape[1]
