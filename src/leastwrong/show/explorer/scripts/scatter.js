// The rows as dots, and a line that can be dragged over them.

import { Chart, padded } from "./chart.js";
import { gliding, setAll } from "./dom.js";
import { bestLine, heightAt, lineThrough } from "./line.js";
import { clamp, inUnits, valueText } from "./numbers.js";

const KEYS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10 };

export const rowsOf = (scene) => scene.u.map((u, i) => [u, scene.v[i]]);

export function drawRows(chart, scene) {
  const crowded = scene.u.length > 60;
  chart.host.classList.toggle("crowded", crowded);
  chart.dots("rows", rowsOf(scene), (crowded ? 2.6 : 4.5) * (chart.width < 420 ? 0.8 : 1));
}

/** Each row's miss from `heights`, as a stick or as the square on that stick. */
export function drawMisses(chart, scene, heights, squareSide = 0) {
  const paths = { above: "", below: "" };
  scene.u.forEach((u, i) => {
    const side = scene.v[i] > heights[i] ? "above" : "below";
    const length = clamp(chart.y(heights[i]) - chart.y(scene.v[i]), -2000, 2000).toFixed(1);
    paths[side] += `M${chart.point(u, scene.v[i])}v${length}`;
    if (squareSide) paths[side] += `h${-squareSide * length}v${-length}z`;
  });
  chart.host.classList.toggle("squared", squareSide !== 0);
  for (const side of ["above", "below"]) chart.path(`misses ${side}`, paths[side]);
}

export class LinePlot {
  squares = false;
  revealed = false;

  constructor(host, scene, shared) {
    Object.assign(this, { scene, shared });
    const [first, last] = [scene.u[0], scene.u.at(-1)];
    this.grips = [0.12, 0.83].map((share) => first + (last - first) * share);
    // The handles must be able to reach the best line.
    const best = this.grips.map((u) => heightAt(bestLine(scene), u));
    this.spans = [padded(scene.u, 0.07), padded([...scene.v, ...best], 0.12)];
    this.chart = new Chart(host, () => this.redraw());
    this.handles = ["Left", "Right"].map((side, i) => this.makeHandle(side, i));
    this.glide = gliding(([level, tilt]) => this.draw({ level, tilt }));
    shared.watch(({ level, tilt }, cause) => {
      this.glide([level, tilt], cause === "step" || cause === "reset");
      this.describeHandles();
    });
    this.describeHandles();
  }

  redraw() {
    const { chart, scene, spans, shared } = this;
    if (!chart.ready) return;
    chart.frame(scene.x, spans[0], scene.y, spans[1]);
    this.glide([shared.line.level, shared.line.tilt], false);
    drawRows(chart, scene);
  }

  draw(line) {
    const { chart, scene } = this;
    if (!chart.ready) return;
    const across = (drawn) => chart.through(chart.xSpan.map((u) => [u, heightAt(drawn, u)]));
    const heights = scene.u.map((u) => heightAt(line, u));
    // Squares lean away from the line, so that they do not cover it.
    drawMisses(chart, scene, heights, this.squares ? Math.sign(line.tilt || 1) : 0);
    chart.path("least", this.revealed ? across(bestLine(scene)) : "");
    chart.path("line", across(line));
    this.ends(line).forEach(([u, v], i) => {
      this.handles[i].style.transform = `translate(${chart.x(u)}px, ${chart.y(v)}px)`;
    });
  }

  /** Where the handles are. They stay within reach when the line has left the chart. */
  ends(line) {
    return this.grips.map((u) => [u, clamp(heightAt(line, u), ...this.spans[1])]);
  }

  describeHandles() {
    const { y } = this.scene;
    this.ends(this.shared.line).forEach(([, v], i) => {
      const value = inUnits(y, v);
      setAll(this.handles[i], { "aria-valuenow": value, "aria-valuetext": valueText(y, value) });
    });
  }

  moveEnd(which, height) {
    const ends = this.ends(this.shared.line);
    ends[which][1] = clamp(height, ...this.spans[1]);
    this.shared.set(lineThrough(...ends), "hand");
  }

  makeHandle(side, which) {
    const [low, high] = this.spans[1];
    const handle = setAll(document.createElement("div"), {
      id: `${this.chart.host.id}-${side.toLowerCase()}`,
      class: "handle",
      role: "slider",
      tabindex: 0,
      "aria-label": `${side} handle of the line`,
      "aria-orientation": "vertical",
      "aria-valuemin": inUnits(this.scene.y, low),
      "aria-valuemax": inUnits(this.scene.y, high),
    });
    const height = () => this.ends(this.shared.line)[which][1];
    let slack = 0; // from the pointer to the handle's centre, so that it does not jump
    handle.addEventListener("pointerdown", (event) => {
      handle.setPointerCapture(event.pointerId);
      slack = height() - this.chart.pointedAt(event)[1];
    });
    handle.addEventListener("pointermove", (event) => {
      if (handle.hasPointerCapture(event.pointerId)) {
        this.moveEnd(which, this.chart.pointedAt(event)[1] + slack);
      }
    });
    handle.addEventListener("keydown", (event) => {
      const notches = KEYS[event.key] ?? { Home: -Infinity, End: Infinity }[event.key];
      if (!notches) return;
      event.preventDefault();
      this.moveEnd(which, height() + (notches * (high - low)) / (event.shiftKey ? 1000 : 100));
    });
    return this.chart.host.appendChild(handle);
  }
}
