"""Format 2 of the model file, key by key. docs/model-format.md describes it for other programs.

These records belong to the file, and share no definition with the classes that a model is made
of. A key that is added needs a default. Any other change needs a new version and a migration.
"""

from typing import Any, Literal

from msgspec import Struct

type Vector = list[float | None]  # null where a number is not finite
# A list of columns, each without its trailing zeros. A symmetric one has only its upper triangle.
type Matrix = list[Vector]
type Term = list[Any]  # its kind's tag, then that kind's fields, among which may be terms
type Grid = bytes  # little-endian doubles, line by line, with a column for each series


def check_parts(they_match: object) -> None:
    """For what the types of the records cannot say, such as that two lists are as long."""
    if not they_match:
        raise ValueError("its parts do not match")


class Column(Struct, omit_defaults=True):
    name: str
    kind: Literal["number", "date", "flag", "category", "empty"] = "number"
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[float, ...] = ()
    unit: str = ""
    single: bool = False
    problem: str | None = None
    blanks: tuple[str, ...] = ()
    first_year: int | None = None
    unit_word: str = ""
    duration: bool = False
    quarters: bool = False
    multiples: bool = False
    kept: tuple[str, ...] = ()
    matching: Literal["loose", "trimmed", "exact"] = "loose"
    order: tuple[str, ...] = ()
    width: int = 0
    typed_as: Literal["text", "digits"] | None = None
    zone: str = ""
    local: bool = False


class Design(Struct):
    columns: list[Column]
    terms: list[Term]
    target: Term
    scale: str  # that the target is fitted on
    intercept: bool
    weights: str | None
    counts: bool
    time: str | None
    fills: dict[str, float]
    keeps_blanks: bool
    sparse: bool
    levels: tuple[tuple[str, ...], ...]
    first_levels: dict[str, str]
    derived: dict[str, Term] = {}
    formula: str | None = None
    absorbed: tuple[str, ...] = ()


class Shift(Struct):
    origin: list[float]
    exponent: list[int]


class InverseGram(Struct):
    factor: Matrix
    diagonal: Vector | None


class Values(Struct):
    """Of one column, in order: its levels, or else its numbers."""

    name: str
    labels: tuple[str, ...] | None
    numbers: Grid | None


class Roster(Struct):
    parts: list[Values]
    crossings: list[list[int]]


class FixedEffects(Struct):
    roster: Roster
    weights: Grid
    effects: Grid  # a line for each term and the target, with a column for each level
    roots: Grid | None


class Solution(Struct):
    shift: Shift
    coefficients: Vector
    left_out: tuple[int, ...]
    smear: float
    inverse_gram: InverseGram | None
    absorbed: list[FixedEffects] = []


class Ranges(Struct):
    kind: Literal["classical", "scaled", "by_size"]
    sigma: float | None
    dof: float
    mean_weight: float
    centres: Vector | None
    quantiles: list[Vector] | None  # a list for each centre


class Domain(Struct):
    low: Vector
    high: Vector
    mean: Vector
    sd: Vector
    leverage: float | None
    relations: Matrix | None
    related: tuple[int, ...]


class Meat(Struct):
    whitened: Matrix  # symmetric
    mixed: Matrix | None
    own: Vector | None
    undefined: list[int]
    clustered: bool = False


class Covariance(Struct):
    scale: float | None
    meat: Meat | None  # for robust errors


class LevelSums(Struct):
    """Levels are numbered through all the grouped terms, in the order of `labels`."""

    labels: tuple[tuple[str, ...], ...]
    rows: list[int]
    mixed: Matrix  # a column for 1 and each dense column
    squares: Vector
    # Each pair of levels that share a row, once.
    first: list[int]
    second: list[int]
    products: Vector


class Sums(Struct):
    shift: Shift
    rows: int
    cross: Matrix  # symmetric
    low: Vector
    high: Vector
    log_weight: float
    levels: LevelSums | None


class Degree(Struct):
    degree: int
    rmse: float | None
    holdout_rmse: float | None


class Statistics(Struct):
    dof: int | float | None = None
    sigma: float | None = None
    adjusted_r2: float | None = None
    f_statistic: float | None = None
    f_dof: int | float | None = None
    aic: float | None = None
    bic: float | None = None
    group_dof: int | None = None
    is_normal: bool = False
    within_r2: float | None = None
    bend_dofs: tuple[float, ...] = ()


class NewGroup(Struct):
    column: str
    rmse: float | None


class Robust(Struct):
    scale: float | None
    downweighted: int
    wild: int


class Descent(Struct):
    outcome: str
    steps: int
    rate: float | None
    rate_limit: float | None
    start_rmse: float | None
    method: str
    scale: str
    minimum_rmse: float | None
    steps_needed: int | None


class Axis(Struct, omit_defaults=True):
    """Its first node is for a blank or an unknown level. It has knots or labels for the others."""

    name: str
    usage: list[float]
    knots: list[float] | None = None
    seen: tuple[float, float] | None = None
    labels: tuple[str, ...] | None = None
    cycle: bool = False  # whether its last knot is its first again
    # Its labels may be combinations of several categories: those, and their crossing in each.
    parts: list[Axis] | None = None
    crossings: list[int] | None = None


class Piece(Struct):
    axes: list[int]
    heights: list[float]  # the last axis counts fastest
    errors: list[float]
    usage: list[float]
    mean: float
    deviation: float
    columns: list[int] | None  # that its heights are made of; null for a very large category


class Shape(Struct, kw_only=True):
    scale: str
    origin: float
    unit: float
    intercept: float
    axes: list[Axis]
    pieces: list[Piece]
    mean: float | None = None


class Shaped(Shape, kw_only=True):
    ends: dict[str, tuple[float, float]]
    noise: float
    usual_doubt: float
    mean_weight: float
    factor: bytes  # a lower triangle, row by row, in little-endian single precision


class Step(Struct):
    unit: Literal["day", "month", "number"]
    length: float
    origin: float
    offset: float
    working: tuple[int, ...]


class Timeline(Struct):
    time: str
    step: Step
    series: Axis | None
    end: int
    horizon: int
    period: int
    seasons: tuple[str, ...]


class Usual(Struct):
    start: float
    tables: list[tuple[Axis, list[float]]]
    labels: tuple[str, ...] | None
    shifts: list[float] | None
    lasting: float
    excess: list[float] | None
    doubt: float
    persistence: float
    together: float


class Spread(Struct):
    leads: list[float]
    variances: Grid
    factors: list[float]
    total_factor: float
    together: float


class Tried(Struct):
    places: tuple[int, ...]
    starts: tuple[int, ...]
    predictions: Grid


class Outlook(Struct):
    timeline: Timeline
    recent: Grid
    usual: dict[str, Usual]
    spread: Spread | None
    tried: Tried | None


class Past(Struct):
    pattern: Shape
    season: Axis | None
    left: Grid  # this and the next are in single precision
    weights: Grid


class Bounds(Struct):
    """Null where there is none."""

    lowest: float | None
    highest: float | None
    floor: float | None
    ceiling: float | None


class Figures(Struct, kw_only=True):
    target: str
    rows: int
    rows_dropped: int
    intercept: float | None
    coefficients: dict[str, float | None]
    std_errors: dict[str, float | None]
    rss: float | None
    mse: float | None
    rmse: float | None
    r2: float | None
    flat_rmse: float | None
    holdout_rmse: float | None
    holdout_method: Literal["loo", "kfold", "forward", "split", "nested", "groups"] | None
    holdout_refused: int | None
    baseline_rmse: float | None
    degree: int
    degrees: list[Degree]
    ridge: float
    lasso: float
    errors: Literal["classical", "hc1", "hc3", "clustered"]
    statistics: Statistics
    descent: Descent | None
    shape: Literal["line", "shaped"] = "line"
    line_rmse: float | None = None
    naive_rmse: float | None = None
    horizon: int | None = None
    groups: dict[str, int] = {}
    group_share: float = 0.0
    new_group: NewGroup | None = None
    absorbed: dict[str, int] = {}
    robust: Robust | None = None


class Readable(Figures, kw_only=True):
    """The keys that are laid out for people."""

    notes: list[str]
    findings: list[str]
    identity: str | None


class File(Readable, kw_only=True):
    design: Design
    solution: Solution | None  # of a line
    shaped: Shaped | None = None
    outlook: Outlook | None = None  # of series in time
    past: Past | None = None  # if they are shaped
    bounds: Bounds | None = None
    ranges: Ranges | None
    domain: Domain | None
    covariance: Covariance | None
    sums: Sums | None
    tilted_sums: Sums | None
    files: tuple[str, ...]
    additions: list[tuple[int, str]]


class StackedLines(Struct):
    """Each grid has a column for each group."""

    exponent: list[int]
    origins: Grid
    cross: Grid  # the upper triangle, row by row
    rows: Grid
    low: Grid
    high: Grid
    has_line: Grid
    rss: Grid
    smear: Grid
    rmse: Grid
    holdout_rmse: Grid
    baseline_rmse: Grid
    unscored: Grid
    log_weight: Grid


class Collection(Struct):
    """A file with a model for each group. Groups go by their place in the roster."""

    by: str
    target: str
    table_rows: int
    sizes: Grid
    weights: Grid
    notes: list[str]
    failures: list[tuple[int, str]]
    design: Design
    roster: Roster
    lines: StackedLines | None
    apart: list[tuple[int, File]]
