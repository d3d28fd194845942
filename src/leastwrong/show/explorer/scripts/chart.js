// An SVG chart with axes, drawn at its true size so that its text stays readable.

import { setAll } from "./dom.js";
import { clamp, ticks } from "./numbers.js";

const LETTER = 6.8; // pixels, about the width of a digit in a tick's label
const FAR = 1e5; // pixels; a diverging line must not ask the browser to draw further

function shape(parent, tag, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return parent.appendChild(setAll(element, attributes));
}

const widest = (marks) => LETTER * Math.max(1, ...marks.map(({ label }) => label.length));

/** From the least of `values` to the greatest, with a share of that to spare at each end. */
export function padded(values, share) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const spare = (high - low) * share || 1;
  return [low - spare, high + spare];
}

export class Chart {
  /** `redraw` is called whenever the chart has a new size, and must call `frame`. */
  constructor(host, redraw) {
    this.host = host;
    this.svg = shape(host, "svg", { "aria-hidden": true });
    this.axes = shape(this.svg, "g", { class: "axes" });
    this.inside = shape(this.svg, "svg"); // a nested svg clips what leaves it
    this.marks = new Map();
    this.ready = false;
    new ResizeObserver(([{ contentRect }]) => {
      [this.width, this.height] = [contentRect.width, contentRect.height];
      this.ready = this.width > 0;
      if (this.ready) redraw();
    }).observe(host);
  }

  /** Set what the chart spans, in standard units, and draw its axes. */
  frame(xAxis, xSpan, yAxis, ySpan) {
    const rows = ticks(yAxis, ySpan, Math.max(4, this.height / 46));
    const [left, top] = [Math.min(widest(rows) + 10, this.width / 2), 6];
    const [width, height] = [this.width - left - 2, this.height - top - 22];
    Object.assign(this, { xSpan, ySpan, box: { left, top, width, height } });
    setAll(this.inside, { x: left, y: top, width, height, viewBox: [left, top, width, height] });

    let columns = [];
    for (let count = Math.max(5, width / 56); count > 0.9; count /= 1.3) {
      columns = ticks(xAxis, xSpan, count);
      if (columns.length < 2) break;
      if (this.x(columns[1].at) - this.x(columns[0].at) > widest(columns) + 12) break;
    }
    this.axes.replaceChildren();
    const bottom = top + height;
    for (const { at, label } of rows) {
      const y = this.y(at);
      shape(this.axes, "path", { class: "grid", d: `M${left},${y}h${width}` });
      shape(this.axes, "text", { x: left - 7, y: y + 4, class: "end" }).textContent = label;
    }
    for (const { at, label } of columns) {
      const half = (label.length * LETTER) / 2;
      const x = clamp(this.x(at), half, this.width - half);
      shape(this.axes, "path", { d: `M${this.x(at)},${bottom}v4` });
      shape(this.axes, "text", { x, y: bottom + 18 }).textContent = label;
    }
    shape(this.axes, "path", { d: `M${left},${bottom}h${width}` });
  }

  x(at) {
    const [from, to] = this.xSpan;
    return clamp(this.box.left + (this.box.width * (at - from)) / (to - from), -FAR, FAR);
  }

  y(at) {
    const [from, to] = this.ySpan;
    return clamp(this.box.top + (this.box.height * (to - at)) / (to - from), -FAR, FAR);
  }

  point(x, y) {
    return `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`;
  }

  /** Path data through points, each an [x, y]. */
  through(points) {
    return points.map(([x, y], i) => (i ? "L" : "M") + this.point(x, y)).join("");
  }

  /** Where a pointer is, in standard units, kept inside the chart. */
  pointedAt({ clientX, clientY }) {
    const { left, top, width, height } = this.box;
    const corner = this.host.getBoundingClientRect();
    const across = clamp((clientX - corner.left - left) / width, 0, 1);
    const up = 1 - clamp((clientY - corner.top - top) / height, 0, 1);
    const along = ([from, to], share) => from + (to - from) * share;
    return [along(this.xSpan, across), along(this.ySpan, up)];
  }

  /** Follow a tap, a click or a mouse drag. A moving finger is left to scroll the page. */
  onPoint(choose) {
    this.host.classList.add("pointable");
    this.host.addEventListener("click", (event) => choose(this.pointedAt(event)));
    this.host.addEventListener("pointermove", (event) => {
      if (event.buttons === 1 && event.pointerType === "mouse") choose(this.pointedAt(event));
    });
  }

  /** Draw or change the mark with this name. Marks stack in the order they are first drawn. */
  mark(name, tag, attributes) {
    if (!this.marks.has(name)) this.marks.set(name, shape(this.inside, tag, { class: name }));
    return setAll(this.marks.get(name), attributes);
  }

  path(name, d) {
    return this.mark(name, "path", { d });
  }

  /** Many dots as one path, which is far quicker to draw than many circles. */
  dots(name, points, radius) {
    const arc = `a${radius},${radius} 0 1 0`;
    const disc = `m${-radius},0${arc} ${2 * radius},0${arc} ${-2 * radius},0`;
    return this.path(name, points.map(([x, y]) => `M${this.point(x, y)}${disc}`).join(""));
  }
}
