// Plain gradient descent on the moments: the same steps as the library takes.

import { excess, leastLoss, lossOf } from "./line.js";

const MOST_STEPS = 100_000;
const RUNAWAY = 1e3; // times the starting loss: plain to see, and still on the charts
const KEPT_STEPS = 200; // after these the path is thinned, ever more as it grows

/** Descent sees the feature as centre + spread × u, with an intercept and slope to match. */
export function featureFor({ x }, scale) {
  return { centre: scale === "none" ? x.origin : 0, spread: scale === "standard" ? 1 : x.unit };
}

export function settingsOf({ centre, spread }, { level, tilt }) {
  return [level - (tilt / spread) * centre, tilt / spread];
}

export function lineOf({ centre, spread }, [intercept, slope]) {
  return { level: intercept + slope * centre, tilt: slope * spread };
}

export class Descent {
  steps = 0;

  constructor(scene, start) {
    Object.assign(this, { scene, start, line: start, path: [{ step: 0, line: start }] });
  }

  /** Of MSE, by the intercept and by the slope. */
  gradient({ centre, spread }) {
    const { level, tilt } = this.line;
    return [2 * level, 2 * (centre * level + spread * (tilt - this.scene.tilt))];
  }

  /** The line after one more step. */
  next(feature, rate) {
    const downhill = this.gradient(feature).map((slope) => -rate * slope);
    const nudge = lineOf(feature, downhill);
    return { level: this.line.level + nudge.level, tilt: this.line.tilt + nudge.tilt };
  }

  advance(feature, rate, count) {
    for (let taken = 0; taken < count && !this.outcome; taken++) {
      this.line = this.next(feature, rate);
      this.steps++;
      if (this.steps >= this.path.at(-1).step * (1 + 1 / KEPT_STEPS)) {
        this.path.push({ step: this.steps, line: this.line });
      }
    }
  }

  /** How the descent ended, or null while it can go on. */
  get outcome() {
    const { scene, line, start } = this;
    if (excess(scene, line) <= 1e-12 * leastLoss(scene) + 1e-24) return "converged";
    if (lossOf(scene, line) > RUNAWAY * lossOf(scene, start)) return "diverged";
    return this.steps >= MOST_STEPS ? "step_limit" : null;
  }

  get trail() {
    return [...this.path, { step: this.steps, line: this.line }];
  }
}
