// A straight line and its loss. In standard units the line is v = level + tilt × u.

import { inStandard, inUnits, product, roundStep, valueText } from "./numbers.js";

export const FLAT = { level: 0, tilt: 0 };

export const bestLine = (scene) => ({ level: 0, tilt: scene.tilt });
export const heightAt = (line, u) => line.level + line.tilt * u;

/** How far a line's MSE is above the least. The moments make this exact for all the rows. */
export const excess = (scene, line) => line.level ** 2 + (line.tilt - scene.tilt) ** 2;
export const leastLoss = (scene) => scene.curves[0].fitted ** 2;
export const lossOf = (scene, line) => leastLoss(scene) + excess(scene, line);

export function lineThrough([u0, v0], [u1, v1]) {
  const tilt = (v1 - v0) / (u1 - u0);
  return { level: v0 - tilt * u0, tilt };
}

export function toCoefficients({ x, y }, line) {
  return {
    intercept: inUnits(y, heightAt(line, inStandard(x, 0))),
    slope: (line.tilt * y.unit) / x.unit,
  };
}

export function fromCoefficients({ x, y }, { intercept, slope }) {
  return { level: inStandard(y, intercept + slope * x.origin), tilt: (slope * x.unit) / y.unit };
}

/** "x", "(x − 20)" or "days since 2024-03-01". */
export function measuredFrom(axis, anchor, step) {
  if (axis.date) return `days since ${valueText(axis, anchor, step)}`;
  if (!anchor) return axis.name;
  return `(${axis.name} ${anchor < 0 ? "+" : "−"} ${valueText(axis, Math.abs(anchor), step)})`;
}

/** "12 − 3.4 × term", where the slope is a list of factors. */
export function sumText(start, slope, term) {
  const size = product(slope.map(Math.abs));
  return `${start} ${slope[0] < 0 ? "−" : "+"} ${size} × ${term}`;
}

export function equationOf({ x, y }, line) {
  // Far from zero, a rounded intercept and slope would cancel. Measure x from nearby instead.
  const step = !x.date ? roundStep(x.unit) : x.unit < 1 ? 1 / 86_400 : 1;
  const far = x.date || Math.abs(x.origin) > 20 * x.unit;
  const anchor = far ? Math.round(x.origin / step) * step : 0;
  const start = valueText(y, inUnits(y, heightAt(line, inStandard(x, anchor))));
  const slope = [line.tilt, y.unit, 1 / x.unit];
  return `${y.name} = ${sumText(start, slope, measuredFrom(x, anchor, step))}`;
}

/** The one line that the first two steps share. Each change says what caused it. */
export class SharedLine {
  line = FLAT;
  listeners = [];

  set(line, cause) {
    this.line = line;
    for (const listener of this.listeners) listener(line, cause);
  }

  watch(listener) {
    this.listeners.push(listener);
  }
}
