"""A score for a terminal."""

from collections.abc import Iterator

from leastwrong.results.score import Score
from leastwrong.show.content import against
from leastwrong.show.layout import aligned, joined, wrapped
from leastwrong.terms.measure import ABSENT, Measure, figure, percent
from leastwrong.wording import counted, printable, shortened

_MOST_GROUPS = 50


def score_text(score: Score) -> str:
    target = Measure(printable(score.target))
    values = {"MAE": score.mae, "MSE": score.mse, "RSS": score.rss, "R²": score.r2}
    figures = [f"{name}\xa0{figure(v, 4)}" for name, v in values.items() if v is not None]
    notes = [line for note in score.notes for line in wrapped(printable(note), "  - ")]
    return joined(
        [
            [line for sentence in _sentences(score, target) for line in wrapped(sentence)],
            wrapped("   ".join(figures), "  "),
            _groups(score, target),
            notes and ["Notes", *notes],
        ]
    )


def _sentences(score: Score, target: Measure) -> Iterator[str]:
    said = f"On {counted(score.rows, 'row')}, predictions of {target.name} "
    said += f"typically miss by {target.amount(score.rmse)}"
    if score.rmse is not None and score.naive_rmse is not None:
        said += f": {against(score.rmse, score.naive_rmse, f'repeating {score.naive}', target)}"
    yield said + "."
    if score.promised_rmse is not None:
        yield f"The model promised {target.change(score.promised_rmse)} on new rows."
    if score.bias is not None and abs(score.bias) > 1e-6 * (score.rmse or 0):
        side = "high" if score.bias > 0 else "low"
        yield f"On average they are {target.amount(abs(score.bias))} too {side} (the bias)."
    if score.coverage is not None:
        yield (
            f"The {percent(score.level)} ranges held {percent(round(score.coverage, 3))} "
            "of the real values (the coverage)."
        )
    if score.promise_broken:
        yield (
            "That breaks the model's promise, by more than chance would. These rows differ from "
            "those it learned from: fit it again with them."
        )


def _groups(score: Score, target: Measure) -> list[str]:
    if score.by is None:
        return []
    rows = [[shortened(printable(score.by), 24), "rows", "typical miss", "bias", "coverage"]]
    rows[0] += [f"repeating {score.naive}"] if score.naive else []
    for group in score.groups[:_MOST_GROUPS]:
        misses = target.change(group.rmse), target.change(group.bias, signed=True)
        coverage = ABSENT if group.coverage is None else f"{group.coverage:.0%}"
        rows.append([shortened(printable(group.value), 24), f"{group.rows:,}", *misses, coverage])
        rows[-1] += [target.change(group.naive_rmse)] if score.naive else []
    lines = list(aligned(rows, left=(0,)))
    if (hidden := len(score.groups) - _MOST_GROUPS) > 0:
        lines.append(f"and {hidden:,} more, with smaller misses (see --json)")
    return ["  " + line for line in lines]
