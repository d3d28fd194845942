// Two views of a descent: its path over the contours of the loss, and its loss by step.

import { Chart } from "./chart.js";
import { lineOf, settingsOf } from "./descent.js";
import { bestLine, excess, leastLoss, lossOf } from "./line.js";
import { product, roundStep } from "./numbers.js";

const RINGS = 12;
const NEAREST = 1.3; // holds the flat line, which is never more than 1 from the best
const AROUND = Array.from({ length: 97 }, (_, i) => (i * Math.PI) / 48);

/** A view grows by jumps, so that its axes hold still between them. */
const zoomFor = (size) => 1.5 ** Math.max(0, Math.ceil(Math.log(size) / Math.log(1.5)));

export const missAxis = (scene) => ({ origin: 0, unit: scene.y.unit });
export const COUNT_AXIS = { origin: 0, unit: 1, whole: true };

/** A dashed level across a chart, with its label at the right. */
export function drawLevel(chart, height, label) {
  const [from, to] = chart.xSpan;
  chart.path("level", `M${chart.point(from, height)}H${chart.x(to)}`);
  const room = chart.y(0) - chart.y(height) > 20;
  const y = chart.y(height) + (room ? 15 : -6);
  chart.mark("note end", "text", { x: chart.x(to) - 2, y }).textContent = label;
}

export class LossMap {
  reach = NEAREST; // how far the map extends from the best line, in standard units

  /** `now` gives the current descent and feature. */
  constructor(host, scene, now, choose) {
    Object.assign(this, { scene, now });
    this.chart = new Chart(host, () => this.redraw());
    this.chart.onPoint((settings) => choose(lineOf(now().feature, settings)));
  }

  /** Widen or narrow the map so that it holds this line. */
  include(line) {
    const distance = Math.sqrt(excess(this.scene, line));
    const reach = NEAREST * zoomFor(distance / 1.2);
    if (reach === this.reach) return;
    this.reach = reach;
    this.redraw();
  }

  redraw() {
    const { chart, scene, reach } = this;
    if (!chart.ready) return;
    const { feature } = this.now();
    const best = settingsOf(feature, bestLine(scene));
    const frame = (aspect) => {
      const wide = reach * Math.max(aspect, Math.hypot(1, feature.centre / feature.spread));
      const tall = (reach * Math.max(1, 1 / aspect)) / feature.spread;
      const slopes = { origin: 0, unit: scene.y.unit };
      const around = (middle, half) => [middle - half, middle + half];
      chart.frame(scene.y, around(best[0], wide), slopes, around(best[1], tall));
    };
    // The labels decide the margins, and only then is the shape known that keeps a bowl round.
    frame(1);
    frame(chart.box.width / chart.box.height);
    const { left: x, top: y, width, height } = chart.box;
    chart.mark("ground", "rect", { x, y, width, height });
    for (let ring = RINGS; ring > 0; ring--) {
      const radius = (reach * ring) / 6;
      const lines = AROUND.map((angle) => ({
        level: radius * Math.cos(angle),
        tilt: scene.tilt + radius * Math.sin(angle),
      }));
      const outline = chart.through(lines.map((line) => settingsOf(feature, line)));
      const depth = `${Math.round(58 * (1 - (ring - 1) / RINGS) ** 2.2 + 3)}%`;
      chart.path(`ring ring-${ring}`, outline).style.setProperty("--depth", depth);
    }
    chart.path("bottom", `M${chart.point(...best)}m-4,-4l8,8m0,-8l-8,8`);
    this.draw();
  }

  draw() {
    const { chart } = this;
    if (!chart.ready) return;
    const { descent, feature } = this.now();
    const points = descent.trail.map(({ line }) => settingsOf(feature, line));
    chart.path("trail", chart.through(points));
    chart.dots("footprints", points.slice(0, 40), 2.4);
    chart.dots("here", points.slice(-1), 6);
  }
}

export class LossCurve {
  constructor(host, scene, now) {
    Object.assign(this, { scene, now });
    this.chart = new Chart(host, () => {
      this.framed = "";
      this.draw();
    });
  }

  draw() {
    const { chart, scene } = this;
    if (!chart.ready) return;
    const { descent } = this.now();
    const points = descent.trail.map(({ step, line }) => [step, Math.sqrt(lossOf(scene, line))]);
    const highest = Math.max(1, ...points.map(([, miss]) => miss));
    const top = 1.15 * zoomFor(highest / 1.1);
    const last = roundStep(Math.max(10, descent.steps));
    if (this.framed !== `${top} ${last}`) {
      this.framed = `${top} ${last}`;
      chart.frame(COUNT_AXIS, [-0.04 * last, 1.04 * last], missAxis(scene), [-0.03 * top, top]);
      const least = Math.sqrt(leastLoss(scene));
      drawLevel(chart, least, `least: ${product([least, scene.y.unit])}`);
    }
    chart.path("trail", chart.through(points));
    chart.dots("footprints", last <= 50 ? points : [], 2.4);
    chart.dots("here", points.slice(-1), 5);
  }
}
