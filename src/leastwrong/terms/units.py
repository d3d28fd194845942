"""From the shifted, rescaled columns of a fit to the data's own units and raw powers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from leastwrong.moments.extended import exact_product
from leastwrong.moments.moments import Array, Indices, Shift
from leastwrong.terms.design import Design
from leastwrong.terms.term import Term

if TYPE_CHECKING:
    from leastwrong.terms.kinds.power import Power


@dataclass(frozen=True)
class Units:
    design: Design
    shift: Shift

    def _by_place(self, values: Any) -> Any:
        design = self.design
        placed = np.zeros(design.width, values.dtype)
        placed[design.places[1:]] = values[design.modelled]
        return placed

    @cached_property
    def origins(self) -> Array:
        """What was taken from each column, after rescaling."""
        return np.asarray(self._by_place(self.shift.origin * self.shift.scale))

    @cached_property
    def exponents(self) -> Indices:
        """Each column, times two to this power, is in the data's units."""
        exponents: Indices = self._by_place(self.shift.exponent)
        for powers in self.polynomials:
            for term, place in powers.items():
                exponents[place] += term.power * term.exponent
        return exponents

    @cached_property
    def polynomials(self) -> list[dict[Power, int]]:
        """For each value that is raised to powers, the place of each power."""
        if (design := self.design).plan.plain:
            return []
        from leastwrong.terms.kinds.power import Power

        found: dict[Term, dict[Power, int]] = {}
        for j, term in enumerate(design.plan.features):
            if isinstance(term, Power):
                found.setdefault(term.base, {})[term] = int(design.feature_places[j])
        return list(found.values())

    def _expansions(self) -> list[tuple[list[int], Any]]:
        """Exact matrices that turn the coefficients of 1 and centred powers into raw ones."""
        from fractions import Fraction

        found = []
        for places in self.polynomials:
            terms = sorted(places, key=lambda term: term.power)
            if centre := terms[0].centre:
                move = -Fraction(centre) / Fraction(2) ** terms[0].exponent
                powers = range(len(terms) + 1)
                matrix = [[math.comb(k, i) * move ** max(0, k - i) for k in powers] for i in powers]
                found.append(([0, *(places[term] for term in terms)], np.array(matrix, object)))
        return found

    def coefficients(self, values: Array, tail: Array | None, target: int = 0) -> Array:
        """The intercept and slopes. What cancels here is added up exactly."""
        size = self.design.size
        origins, raw = self.origins[:size], values.copy()
        parts = [values[0], self.origins[size + target]]
        if tail is None:  # the products' last bits are then beyond those of the coefficients
            parts, tail = parts + (-values * origins).tolist(), np.zeros(size)
        else:
            products = np.concatenate([*exact_product(values, origins), tail * origins])
            parts += [tail[0], *-products]
        for places, matrix in self._expansions() if self.polynomials else ():
            exactly = np.frompyfunc(type(matrix[0, 0]), 1, 1)
            expanded = matrix[:, 1:] @ (exactly(values[places[1:]]) + exactly(tail[places[1:]]))
            raw[places] = [_nearest(value) for value in expanded]
            parts.append(raw[0])
            if math.isfinite(raw[0]):
                parts.append(_nearest(expanded[0] - exactly(raw[0])))
        raw[0] = math.fsum(parts)
        if abs(raw[0]) < 1e-21 * max(map(abs, parts)):  # all that was kept has cancelled
            raw[0] = 0
        return self.rescaled(raw, target)

    def unshifted(self, vectors: Array) -> Array:
        """Changes in the coefficients, as changes in the raw ones, but still rescaled."""
        raw = vectors.copy()
        raw[0] -= self.origins[: len(raw)] @ vectors
        for places, matrix in self._expansions() if self.polynomials else ():
            raw[places] = np.frompyfunc(_nearest, 1, 1)(matrix).astype(float) @ raw[places]
        return raw

    def shifted(self, raw: Array) -> Array:
        """The inverse of `coefficients`."""
        size = self.design.size
        values = np.ldexp(raw, self.exponents[:size] - self.exponents[size])
        values[0] -= self.origins[size]
        if self.polynomials:
            return np.linalg.solve(self.unshifted(np.eye(size)), values)
        values[0] += self.origins[:size] @ values
        return np.asarray(values)

    def moved_from(self, other: Units, values: Array) -> Array:
        """Coefficients for the same design under `other`'s shift, as they are under this one."""
        stretch = np.ldexp(1.0, other.exponents - self.exponents)
        to_residuals = np.append(-values, 1) / stretch * stretch[-1]
        to_residuals[0] += to_residuals @ (self.origins - other.origins * stretch)
        return np.asarray(-to_residuals[:-1])

    def rescaled(self, values: Array, target: int = 0) -> Array:
        size = self.design.size
        with np.errstate(over="ignore"):
            return np.asarray(
                np.ldexp(values, self.exponents[size + target] - self.exponents[:size])
            )


def _nearest(value: Any) -> float:
    return float(value) if abs(value) < 1e308 else math.inf
