"""What there is to say about a model, as data. The terminal, page and notebook all draw on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from leastwrong.results.figures import Figures
from leastwrong.results.result import Result, shaped_of
from leastwrong.show.effects import Effect, effects
from leastwrong.terms.measure import Measure, figure
from leastwrong.terms.plan import Plan
from leastwrong.wording import counted, listed, option, printable, rounded, shortened

_TESTS = {
    "loo": "leave-one-out",
    "kfold": "ten folds",
    "forward": "forward test",
    "split": "one split",
    "nested": "nested test",
    "groups": "whole groups",
}
_ROUNDING = 1e-10  # of the target's spread: a smaller miss is the computer's, not the line's


class Table(NamedTuple):
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


class Comparison(NamedTuple):
    """The typical miss of the model and of guessing the average, on the same rows."""

    rows: str
    test: str
    model: float
    baseline: float | None
    line: float | None = None  # beside a shaped model
    naive: float | None = None  # of repeating the last season


@dataclass(frozen=True)
class Content:
    """All its text is `printable`."""

    target: Measure
    shape: str  # "line", "curve" or "model"
    title: str
    rows: str
    warning: str | None  # a descent that stopped short, or a fit that is no prediction
    answer: list[str]
    pattern: str | None  # of series in time
    repeated: str | None  # what their baseline repeats
    comparisons: list[Comparison]
    effects: list[Effect]
    effects_title: str
    unlisted: int  # features with an effect, beyond those
    degrees: Table | None
    method: list[str]
    findings: list[str]
    notes: list[str]  # the rest


def describe(model: Result, most_effects: int) -> Content:
    plan, figures, remarks = model.predictor.plan, model.figures, model.remarks
    target, shape = plan.target_measure, "model" if figures.shape == "shaped" else _shape(plan)
    notes, findings = list(map(printable, remarks.notes)), list(map(printable, remarks.findings))
    warnings = notes[:1] if figures.stopped_short else []
    if remarks.identity:
        warnings.append(printable(remarks.identity))
    found, count = effects(model, most_effects)
    needed = model.predictor.needed
    names = [shortened(printable(name), 40) for name in needed[:4]]
    inputs = listed(names) if len(needed) <= 3 else counted(len(needed), "feature")
    rows = counted(figures.rows, "row")
    if plan.weights:
        rows += f", {'counted' if plan.counts else 'weighted'} by {printable(plan.weights)}"
    heading = f"What moves {target.name}" + ", other things being equal" * (len(names) > 1)
    if found and found[0].share is None:
        heading = "The largest effects, whatever their units"
    return Content(
        target,
        shape,
        f"Predicting {target.name} from {inputs or 'its average'}",
        rows,
        " ".join(warnings) or None,
        _answer(model, target, shape),
        _pattern(model),
        outlook.timeline.repeated if (outlook := model.predictor.outlook) else None,
        _comparisons(model),
        found,
        heading,
        count - len(found),
        _degrees(figures, target),
        _method(figures, plan),
        [finding for finding in findings if finding not in warnings],
        [note for note in notes if note not in findings and note not in warnings],
    )


def _shape(plan: Plan) -> str:
    if len(plan.inputs) != 1 or plan.grouped or plan.absorbed:
        return "model"
    straight = all(t.is_indicator or (t.degree == 1 and t.base.column) for t in plan.terms)
    return "line" if straight and not plan.target.transformed else "curve"


def _cleaned(figures: Figures, miss: float) -> float:
    return 0.0 if miss < _ROUNDING * (figures.flat_rmse or 0) else miss


def _comparisons(model: Result) -> list[Comparison]:
    figures, found = model.figures, []
    if figures.holdout_rmse is not None and figures.holdout_method and not model.remarks.identity:
        miss, test = _cleaned(figures, figures.holdout_rmse), _TESTS[figures.holdout_method]
        line = figures.line_rmse if figures.shape == "shaped" else None
        found.append(
            Comparison("new rows", test, miss, figures.baseline_rmse, line, figures.naive_rmse)
        )
    if figures.rmse is not None:
        found.append(
            Comparison("known rows", "", _cleaned(figures, figures.rmse), figures.flat_rmse)
        )
    return found


def _answer(model: Result, target: Measure, shape: str) -> list[str]:
    """The error on unseen rows first, since that is what tomorrow will be like."""
    figures, has_features = model.figures, bool(model.predictor.plan.inputs)
    said: list[str] = []
    if figures.holdout_rmse is not None and not model.remarks.identity:
        said += _on_unseen_rows(model, _cleaned(figures, figures.holdout_rmse), target, shape)
    if figures.rmse is not None:
        miss = _cleaned(figures, figures.rmse)
        if figures.flat_rmse and has_features:
            said.append(
                f"On the known rows, a flat line misses by {target.amount(figures.flat_rmse)} "
                f"and this {'one' if shape == 'line' else shape} by {target.change(miss)}."
            )
        else:
            said.append(f"On the known rows, it typically misses by {target.amount(miss)}.")
    if figures.holdout_rmse is None and not model.remarks.identity and figures.shape == "line":
        said.append("It has not been tested on new rows, where it will probably miss by more.")
    return said


def _on_unseen_rows(model: Result, miss: float, target: Measure, shape: str) -> Iterator[str]:
    figures, outlook, rivals = model.figures, model.predictor.outlook, []
    rows = "a later row" if figures.holdout_method == "forward" else "a new row"
    if figures.holdout_method == "groups":
        rows = f"a row of a new {printable(next(iter(figures.groups)))}"
    elif known := figures.new_group:
        rows += f" of a known {printable(known.column)}"
    naive, is_shaped = figures.naive_rmse, figures.shape == "shaped"
    if outlook is not None:
        timeline = outlook.timeline
        rows += (
            f", {'up to ' * (timeline.horizon > 1)}{timeline.step.spoken(timeline.horizon)} ahead"
        )
        if naive is not None:
            rivals.append(against(miss, naive, f"repeating {timeline.repeated}", target))
    if is_shaped and figures.line_rmse:
        rivals.append(against(miss, figures.line_rmse, "a straight line", target, least=0.0))
    if (baseline := figures.baseline_rmse) and model.predictor.plan.inputs and len(rivals) < 2:
        rivals.append(against(miss, baseline, "guessing the average", target))
        if miss < 0.98 * baseline and figures.statistics.may_be_chance:
            rivals[-1] += ", which may be chance"
    sentence = f"On {rows}, this {shape} typically misses by {target.amount(miss)}"
    yield f"{sentence}: {', and '.join(rivals)}." if rivals else f"{sentence}."
    if (new := figures.new_group) and new.rmse is not None:
        name, miss_there = printable(new.column), target.amount(new.rmse)
        if is_shaped:
            yield f"For a new {name}, it misses by about {miss_there}."
        else:
            yield (
                f"It has no prediction for a new {name}. A fit without that feature, by "
                f"{option('groups', new.column)}, would miss one by about {miss_there}."
            )
    if outlook is not None and naive is not None and miss >= 0.98 * naive:
        how = "better" if miss > 1.02 * naive else "as well"
        yield f"Simply repeating {outlook.timeline.repeated} did {how} in these tests."


def _pattern(model: Result) -> str | None:
    if (shaped := shaped_of(model)) is None:
        return None
    from leastwrong.show.pattern_words import pattern_sentence

    with np.errstate(all="ignore"):
        return pattern_sentence(shaped)


def against(miss: float, rival: float, name: str, target: Measure, least: float = 0.02) -> str:
    """A gain of under `least` is none."""
    gain = 1 - miss / rival if rival else -float(miss > 0)
    name = f"{name} ({target.change(rival)})"
    if gain < least:
        return f"{'worse' if gain < -0.02 else 'no better'} than {name}"
    if gain < 0.01:
        return f"a little less than {name}"
    return f"{gain:.0%} less than {name}" if gain < 0.995 else f"far less than {name}"


def _degrees(figures: Figures, target: Measure) -> Table | None:
    if not figures.degrees:
        return None
    return Table(
        ("degree", "known rows", "new rows", ""),
        [
            (
                str(tried.degree),
                *(
                    target.change(miss and _cleaned(figures, miss))
                    for miss in (tried.rmse, tried.holdout_rmse)
                ),
                "chosen" * (tried.degree == figures.degree),
            )
            for tried in figures.degrees
        ],
    )


def absorbed_words(figures: Figures) -> str:
    return listed(
        f"{printable(name)} ({counted(n, 'level')})" for name, n in figures.absorbed.items()
    )


def _method(figures: Figures, plan: Plan) -> list[str]:
    """How it was fitted, where that was not plain least squares."""
    target, said = plan.target_measure, []
    if (run := figures.descent) is not None:
        rate = f", at a rate of {rounded(run.rate, 4)}" if run.rate else ""
        ending = "converged in" if run.outcome == "converged" else "stopped after"
        sentence = f"Gradient descent ({run.method}{rate}) {ending} {counted(run.steps, 'step')}"
        if not (plan.target.transformed or figures.ridge):  # or its loss is not the miss
            start, end = run.start_rmse, figures.rmse and _cleaned(figures, figures.rmse)
            sentence += f", taking the typical miss from {target.change(start)} to "
            sentence += target.change(end)
        said.append(sentence + ".")
    if figures.absorbed:
        said.append(f"Absorbed {absorbed_words(figures)}: each level has an effect of its own.")
    if figures.robust and figures.robust.wild:
        said.append(f"These misses leave out {counted(figures.robust.wild, 'wild row')}.")
    penalties = {"ridge": figures.ridge, "lasso": figures.lasso}
    if named := [f"a {name} penalty of {figure(size)}" for name, size in penalties.items() if size]:
        zeros = sum(value == 0 for value in figures.coefficients.values()) if figures.lasso else 0
        dropped = f", which sets {zeros:,} of {counted(len(figures.coefficients), 'term')} to zero"
        said.append(f"Fitted with {listed(named)}{dropped if zeros else ''}.")
    return said
