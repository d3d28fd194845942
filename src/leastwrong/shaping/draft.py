"""A shape while it is being learned from the examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leastwrong.moments.moments import Array, Mask
from leastwrong.shapes.axes import Labels
from leastwrong.shapes.node_rows import NodeRows
from leastwrong.shapes.scales import Scale
from leastwrong.shaping.basis import INTERCEPT, Block
from leastwrong.shaping.columns import Columns
from leastwrong.shaping.crowds import Crowd
from leastwrong.shaping.examples import Examples
from leastwrong.shaping.penalties import UNPENALISED, Factor, Solution, retuned


@dataclass(frozen=True, eq=False)
class Draft:
    """A row with no weight plays no part, so its `fitted` value is a held-out one.

    After any change of its columns or weights, it must be `tuned` before its solution is read.
    """

    examples: Examples
    weights: Array
    scale: Scale
    columns: Columns
    rows: NodeRows
    gram: Array
    sizes: Array  # for each column, that of its group
    solution: Solution
    crowds: tuple[Crowd, ...]
    fitted: Array
    trust: Array  # what is left of the weight of each row, if it is a wild one

    @classmethod
    def flat(cls, examples: Examples, weights: Array, scale: Scale) -> Draft:
        columns, gram = Columns((INTERCEPT,)), np.full((1, 1), weights.sum())
        rows, sizes = columns.rows(examples.locator), np.full(1, UNPENALISED)
        solution = Solution.of(gram, np.zeros(1), sizes)
        fitted, trust = np.zeros(examples.size), np.ones(examples.size)
        return cls(
            examples, weights, scale, columns, rows, gram, sizes, solution, (), fitted, trust
        )

    @property
    def coefficients(self) -> Array:
        return self.solution.coefficients

    @property
    def variances(self) -> Array:
        return self.sizes * self.columns.profile

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.weights))

    @cached_property
    def residuals(self) -> Array:
        return self.scale.residuals(self.examples.actual, self.fitted)

    @cached_property
    def _crowd_leverage(self) -> Array:
        kept = np.ones(self.examples.size)
        for crowd in self.crowds:
            kept *= 1 - self.weights / crowd.precisions(self.weights)[crowd.nodes]
        return 1 - kept

    @cached_property
    def dof(self) -> float:
        return float(self.solution.dofs.sum() + self._crowd_leverage.sum())

    @cached_property
    def noise(self) -> float:
        """The variance of the residual of a row with a weight of one."""
        rss = self.weights @ np.where(self.weights > 0, self.residuals, 0) ** 2
        return max(float(rss), 1e-200) / max(self.count - self.dof, 1)

    @property
    def even_leverage(self) -> float:
        """As generalised cross-validation takes each row's to be."""
        return min(self.dof / self.count, 0.99)

    @cached_property
    def leverage(self) -> Array:
        """How much of each row's own residual the fit takes up."""
        inverse, active = np.zeros_like(self.gram), self.solution.active
        inverse[np.ix_(active, active)] = self.solution.factor.inverse
        own = self.weights * self.columns.quadratic(self.rows, inverse)
        return np.asarray((1 - (1 - own) * (1 - self._crowd_leverage)).clip(0, 0.999))

    def with_blocks(self, blocks: Sequence[Block], sizes: Array) -> Draft:
        columns = Columns((*self.columns.blocks, *blocks))
        rows = columns.rows(self.examples.locator)
        strips = columns.strips(rows, self.weights, first=len(self.columns.blocks))
        coefficients = np.append(self.coefficients, np.zeros(len(sizes)))
        return replace(
            self,
            columns=columns,
            rows=rows,
            gram=columns.gram(strips, known=self.gram),
            sizes=np.append(self.sizes, sizes),
            solution=self.solution._replace(coefficients=coefficients),
        )

    def with_crowd(self, axis: Labels, size: float) -> Draft:
        nodes = self.examples.locator.on((axis,)).nodes[0]
        return replace(self, crowds=(*self.crowds, Crowd(axis, nodes, size, np.zeros(axis.size))))

    def weighted(self, weights: Array) -> Draft:
        """The cross-products change only by those of the rows whose weights do."""
        if not len(changed := np.flatnonzero(weights != self.weights)):
            return self
        rows, change = self.rows.take(changed), (weights - self.weights)[changed]
        gram = self.gram + self.columns.gram(self.columns.strips(rows, change))
        return replace(self, weights=weights, gram=gram)

    def only(self, kept: Mask) -> Draft:
        """With these columns alone."""
        if kept.all():
            return self
        columns, places = self.columns.take(kept), kept.nonzero()[0]
        same_nodes = len(columns.blocks) == len(self.columns.blocks)
        draft = replace(
            self,
            columns=columns,
            rows=self.rows if same_nodes else columns.rows(self.examples.locator),
            gram=self.gram.take(places, axis=0).take(places, axis=1),
            sizes=self.sizes[places],
            solution=self.solution._replace(coefficients=self.coefficients[places]),
        )
        if not self.coefficients[~kept].any():
            return draft
        return replace(draft, fitted=draft._fitted(draft.coefficients))

    def on_scale(self, scale: Scale) -> Draft:
        """Fitted to the target as that scale transforms it, which is a start for `settled`."""
        crowds = tuple(replace(crowd, heights=0 * crowd.heights) for crowd in self.crowds)
        aims = scale.fitted(self.examples.actual)
        solution = self.solution.again(self._pulls(aims))
        return replace(self, scale=scale, crowds=crowds)._moved(solution, aims)

    def settled(self, steps: int = 1) -> Draft:
        """Solved again by the same factor, as residuals on a curved scale move with the fit."""
        draft = self
        for _ in range(0 if self.scale.is_plain and not self.crowds else steps):
            right = draft._pulls(draft.residuals) + draft.gram @ draft.coefficients
            draft = draft._moved(draft.solution.again(right), draft.fitted + draft.residuals)
        return draft

    def tuned(self, steps: int) -> Draft:
        """Solved, after this many steps towards the best penalties. Those need no row."""
        columns, gram, sizes = self.columns, self.gram, self.sizes
        residuals = np.where(self.weights > 0, self.residuals, 0)
        gradient, squares = self._pulls(residuals), float(self.weights @ residuals**2)
        right, spare = gradient + gram @ self.coefficients, self.count - self._crowd_leverage.sum()
        solution = Solution.of(gram, right, sizes * columns.profile)
        for _ in range(steps):
            move = solution.coefficients - self.coefficients
            rss = max(squares - float(move @ (2 * gradient - gram @ move)), 1e-14 * squares, 1e-200)
            noise = rss / max(spare - solution.dofs.sum(), 1)
            sizes = retuned(sizes, columns, solution, noise, self.count)
            solution = Solution.of(gram, right, sizes * columns.profile)
        return replace(self, sizes=sizes)._moved(solution, self.fitted + residuals, tuned=True)

    def all_solved(self) -> Draft:
        """With every column active, even one that these rows say nothing about."""
        every = np.arange(self.columns.size)
        factor = Factor.penalised(self.gram, every, self.variances)
        return replace(self, solution=Solution(self.coefficients, every, factor, self.variances))

    def _pulls(self, values: Array) -> Array:
        """Each column's weighted product with these values."""
        weighted = self.weights * np.where(self.weights > 0, values, 0)
        return self.columns.combined(self.rows.sums(weighted))

    def _moved(self, solution: Solution, aims: Array, tuned: bool = False) -> Draft:
        """To this solution, with each crowd then fitted to what it leaves of `aims`."""
        fitted, crowds = self._fitted(solution.coefficients), []
        for crowd in self.crowds:
            left = np.where(self.weights > 0, aims - fitted, 0)
            crowds.append(crowd.refitted(left, self.weights, tuned))
            fitted += (crowds[-1].heights - crowd.heights)[crowd.nodes]
        return replace(self, solution=solution, crowds=tuple(crowds), fitted=fitted)

    def _fitted(self, coefficients: Array) -> Array:
        fitted = self.rows.times(self.columns.heights(coefficients))
        for crowd in self.crowds:
            fitted += crowd.heights[crowd.nodes]
        return fitted
