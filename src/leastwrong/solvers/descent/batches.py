"""The rows that minibatch descent learns from, and its compiled inner loop."""

import numpy as np

from leastwrong.errors import LeastwrongError
from leastwrong.jit.compiler import Float, Floats, Int, Ints, can_compile, compiled
from leastwrong.jit.language import LANES, Code
from leastwrong.moments.hashing import chances
from leastwrong.moments.moments import Array
from leastwrong.moments.rows import Reread, Rows
from leastwrong.solvers.descent.bowl import Bowl

_POOL_CELLS = 4_000_000
_POOL_ROWS = 65_536
_SWEEP_ROWS = 8_192
_QUIET = 10  # times less noise than would upset the descent, so each sweep gains a digit or more


def _kernel(
    code: Code,
    pool: Floats,
    width: Int,
    order: Ints,
    rows: Int,
    batch: Int,
    rate: Float,
    anchor: Floats,
    penalty: Floats,
    change: Floats,
    moved: Floats,
) -> None:
    for start in code.range(0, rows, batch):
        for i in code.range(start, start + batch):
            row, residual = pool.at(order[i] * width), code.variable(code.zeros())
            for j in code.range(0, width, LANES):
                residual.value = code.multiply_add(row.load(j), moved.load(j), residual.value)
            size = code.total(residual.value).broadcast()
            for j in code.range(0, width, LANES):
                change.store(j, code.multiply_add(row.load(j), size, change.load(j)))
        for j in code.range(0, width, LANES):
            gradient = anchor.load(j) + change.load(j) + penalty.load(j) * moved.load(j)
            moved.store(j, moved.load(j) - gradient * rate)
            change.store(j, code.zeros())


class Batches:
    """A pool of rows, drawn in one pass with chances that go by their squared length.

    A row that alone moves a column is long. It enters many times, each time scaled down, so no
    batch is violent and no column is missed. A small table enters whole.
    """

    def __init__(
        self,
        bowl: Bowl,
        reread: Reread,
        weight: float,
        rows: int,
        penalty: Array,
        size: int,
        seed: int,
    ) -> None:
        self.free = len(bowl.free)
        self.width = -(-self.free // LANES) * LANES
        self.penalty = self._padded(2 * penalty @ bowl.axes**2 / weight)
        trace = float(bowl.hessian.trace() - self.penalty.sum()) / 2
        wanted = min(max(4 * rows, 1_024), _POOL_ROWS, _POOL_CELLS // self.width)
        free, stretch, centre = (
            bowl.free,
            bowl.axes[bowl.free].diagonal(),
            bowl.axes[0] * (bowl.free > 0),
        )

        def draw(part: Rows) -> tuple[list[Array]]:
            features = part.to_array()[:, free] * stretch + centre
            lengths = np.einsum("ij,ij->i", features, features)
            share = part.weighted(lengths) * (wanted / (trace * weight))
            drawn = np.flatnonzero(chances(part.positions, seed) < share)
            copies = np.ceil(share[drawn])
            shrink = np.sqrt(np.maximum(share[drawn], 1) / copies / lengths[drawn])
            return ([np.repeat(features[drawn] * shrink[:, None], copies.astype(int), axis=0)],)

        pool = np.concatenate(reread(draw)[0])
        self.size = min(size, len(pool))
        steepest_row = 2 * trace * len(pool) / wanted
        self.pool = self._padded(pool * np.sqrt(steepest_row / self.size))
        steepest, noise = bowl.extremes[1], steepest_row / self.size
        self.rate, self.rate_limit = 1 / (steepest + _QUIET * noise), 2 / (steepest + noise)
        self.generator, self.order = np.random.default_rng(seed), np.arange(0)

    def _padded(self, values: Array) -> Array:
        padded = np.zeros((*values.shape[:-1], self.width))
        padded[..., : self.free] = values
        return padded

    def sweep(self, gradient: Array) -> Array:
        """How far the settings move in a sweep from an anchor with this gradient."""
        if not can_compile():
            raise LeastwrongError(
                "The minibatch method runs compiled code, which this system forbids. "
                "Use another --method."
            )
        rows = max(1, min(_SWEEP_ROWS, len(self.pool)) // self.size) * self.size
        if len(self.order) < rows:
            self.order = self.generator.permutation(len(self.pool))
        order, self.order = self.order[:rows], self.order[rows:]
        change, moved = np.zeros((2, self.width))
        compiled(_kernel)(
            *(self.pool, self.width, order, rows, self.size, self.rate),
            *(self._padded(gradient), self.penalty, change, moved),
        )
        return moved[: self.free]
