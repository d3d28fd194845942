"""The MSE of a fit as two of its coefficients vary. It is a quadratic, so contours are ellipses."""

import math
from dataclasses import dataclass

import numpy as np

from leastwrong.inference.contributions import slope_deviations
from leastwrong.moments.moments import Array, Indices, Moments
from leastwrong.prediction.line import LinePredictor
from leastwrong.problems.grams import cross_times, modelled
from leastwrong.problems.totals import Totals
from leastwrong.terms.units import Units


def varied_columns(predictor: LinePredictor, moments: Moments | None) -> list[int]:
    """The dense features whose slopes span a landscape: the only one, or the two strongest."""
    design, plan, domain = predictor.design, predictor.plan, predictor.domain
    if moments is None or domain is None:
        return []
    count, places = len(plan.features), design.feature_places
    sizes = slope_deviations(predictor)
    curves = {term.base for term in plan.features if term.degree > 1}
    bent = [term.base is not term and term.base in curves for term in plan.features]
    usable = (domain.sd[:count] > 0) & ~np.isin(places, predictor.left_out)
    straight = [j for j in np.argsort(-sizes, kind="stable").tolist() if usable[j] and not bent[j]]
    alone = design.size == 2 and plan.intercept
    return sorted(straight[:2]) if alone or len(straight) > 1 else []


@dataclass(frozen=True)
class Landscape:
    """Its axes are two slopes or, for a lone feature, its slope and the line's height.

    Points are in the data's units. A point's "distance" is the root of its MSE above the least,
    for the rescaled target.
    """

    path: Array  # each line's point
    best: Array
    least: float  # MSE
    curvature: Array  # along the axes, rescaled
    exponents: Indices  # which bring each axis to the data's units

    def distances(self, points: Array) -> Array:
        offsets = np.ldexp(points - self.best, -self.exponents)
        return np.asarray(
            np.sqrt(np.einsum("ij,jk,ik->i", offsets, self.curvature, offsets).clip(0))
        )

    def ring(self, distance: float, points: int) -> Array:
        """A contour, as offsets from the best point."""
        values, vectors = np.linalg.eigh(self.curvature)
        angles = np.linspace(0, 2 * math.pi, points)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        ellipse = circle / np.sqrt(values.clip(1e-16 * values[1])) @ vectors.T
        return np.asarray(np.ldexp(ellipse * distance, self.exponents))


def landscape_of(
    predictor: LinePredictor,
    moments: Moments,
    r2: float,
    columns: list[int],
    lines: Array,
    centred: bool,
) -> Landscape:
    """`lines` end at the fit's coefficients. If `centred`, a slope turns about the mean."""
    plan, design = predictor.plan, predictor.design
    moments, units = moments.shifted(predictor.shift), Units(design, predictor.shift)
    places, axes = design.feature_places[columns], np.eye(len(moments.total))

    # Each direction is what one axis adds to the prediction, from 1 and the shifted columns.
    directions = axes[[1 + j for j in columns]]
    means = moments.total[0, 1:][columns] / moments.weight
    directions[:, 0] = -means if centred else units.origins[places]
    exponents, path = units.exponents[design.size] - units.exponents[places], lines[:, places]
    if len(columns) == 1:
        pivot = moments.mean[plan.place[plan.features[columns[0]].base]] if centred else 0.0
        directions = np.vstack([directions, axes[0]])
        exponents = np.append(exponents, units.exponents[design.size])
        path = np.column_stack([path, lines[:, 0] + pivot * path[:, 0]])

    curvature = directions @ moments.total @ directions.T / moments.weight
    pulls = cross_times(design, moments, np.append(-predictor.coefficients, 1)) / moments.weight
    downhill = directions[:, modelled(design)] @ pulls[design.places]
    to_best = np.linalg.pinv(curvature, hermitian=True) @ downhill
    total = Totals(plan, moments, predictor.shift).total / moments.weight
    least = max(0.0, (1 - r2) * total - float(to_best @ curvature @ to_best))
    return Landscape(path, path[-1] + np.ldexp(to_best, exponents), least, curvature, exponents)
