// Numbers and dates as people write them. An axis turns standard units into the data's own.

const DAY = 86_400_000;

const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));
const withMinus = (text) => text.replace(/^-/, "−");
const groups = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 20 });
const words = new Intl.NumberFormat("en-GB", {
  notation: "compact",
  compactDisplay: "long",
  maximumSignificantDigits: 3,
});

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
export const inUnits = (axis, at) => axis.origin + axis.unit * at;
export const inStandard = (axis, value) => (value - axis.origin) / axis.unit;
export const productOf = (factors) => factors.reduce((a, b) => a * b);

/** 18.4, 194, 68,635, 0.00182 or 8.16e+199, as the library writes them. */
export function rounded(value, digits = 3) {
  if (value === 0) return "0";
  const power = magnitude(value);
  if (power < -5 || power >= 15) {
    return withMinus(value.toExponential(digits - 1).replace(/\.?0+e/, "e"));
  }
  return withMinus(groups.format(value.toFixed(clamp(digits - 1 - power, 0, 20))));
}

/** A product, even one too large or small for a float, as the square of 1e200 is. */
export function product(factors, digits = 3) {
  if (factors.includes(0)) return "0";
  const log = factors.reduce((sum, factor) => sum + Math.log10(Math.abs(factor)), 0);
  const sign = productOf(factors.map(Math.sign));
  const direct = productOf(factors);
  if (Math.abs(log) < 300) {
    return rounded(direct && Number.isFinite(direct) ? direct : sign * 10 ** log, digits);
  }
  const power = Math.floor(log);
  return `${rounded(sign * 10 ** (log - power), digits)}e${power > 0 ? "+" : ""}${power}`;
}

/** A product that fits a narrow column: 38,868 or 4.45 billion. */
export function brief(factors) {
  const value = productOf(factors);
  const long = Math.abs(value) >= 1e8 && Math.abs(value) < 1e15;
  return long ? withMinus(words.format(value)) : product(factors);
}

/** With enough digits to show a change of `step`, however large the offset. */
export function resolved(value, step, least = 1) {
  return rounded(value, clamp(magnitude(value) - magnitude(step) + 1, least, 17));
}

function dateText(days, step) {
  const moment = new Date(Math.round(clamp(days, -719_528, 2_932_896) * 86_400) * 1000);
  const length = step >= 1 ? 10 : step >= 1 / 1440 ? 16 : 19;
  return moment.toISOString().slice(0, length).replace("T", " ");
}

/** A value of a column, in the data's units. */
export function valueText(axis, value, step = axis.unit / 10) {
  return axis.date ? dateText(value, step) : resolved(value, step, 3);
}

/** The smallest of 1, 2 and 5 times a power of ten that is at least `size`. */
export function roundStep(size) {
  const power = 10 ** magnitude(size);
  return power * ([1, 2, 5].find((times) => times * power >= size) ?? 10);
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 40);
  return Array.from({ length }, (_, i) => (first + i) * step);
}

function dateTicks(low, high, gap) {
  if (gap > 15) {
    const months =
      [1, 2, 3, 6].find((n) => n * 30.5 >= gap) ?? 12 * Math.ceil(roundStep(gap / 366));
    return multiples(low / 30.436875 + 23_639, high / 30.436875 + 23_641, months).map((month) => {
      const days = new Date(0).setUTCFullYear(0, month, 1) / DAY;
      return [days, dateText(days, 1).slice(0, months < 12 ? 7 : 4)];
    });
  }
  const seconds = [1, 5, 15, 60, 300, 900, 3600, 10_800, 21_600, 43_200];
  const step = seconds.map((s) => s / 86_400).find((s) => s >= gap) ?? Math.ceil(gap);
  return multiples(low, high, step).map((days) => [days, dateText(days, step)]);
}

/** Up to `count` round values from `from` to `to`, each with its place and label. */
export function ticks(axis, [from, to], count) {
  const [low, high] = [inUnits(axis, from), inUnits(axis, to)];
  const gap = Math.max((high - low) / count, axis.whole ? 1 : Math.abs(high) * 4e-16);
  if (!(gap > 0 && gap < Infinity)) return [];
  const step = roundStep(gap);
  const marks = axis.date
    ? dateTicks(low, high, gap)
    : multiples(low, high, step).map((value) => [value, resolved(value, step)]);
  return marks
    .filter(([value]) => value >= low && value <= high)
    .map(([value, label]) => ({ at: inStandard(axis, value), label }));
}
