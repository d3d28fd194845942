// Step 3: bend the line, and compare its fitted and held-out misses.

import { Chart, padded } from "./chart.js";
import { announce, gliding, write, writeProduct } from "./dom.js";
import { COUNT_AXIS, drawLevel, missAxis } from "./landscape.js";
import { clamp, product } from "./numbers.js";
import { drawMisses, drawRows } from "./scatter.js";

const SAME = 1.01; // held-out misses within this ratio are too close to rank

function bendVerdict({ curves, noun }, { degree, held_out: held }) {
  if (held === null) {
    return [
      "bad",
      `No held-out miss: the ${noun}s that remain are too few to pin this curve down.`,
    ];
  }
  const tested = curves.filter((curve) => curve.held_out !== null);
  const least = Math.min(...tested.map((curve) => curve.held_out));
  const simplest = tested.find((curve) => curve.held_out <= SAME * least).degree;
  if (degree === simplest) {
    return ["good", `The one to choose: no curve here does clearly better on unseen ${noun}s.`];
  }
  if (degree < simplest) {
    return ["plain", `Too stiff: degree ${simplest} does better on unseen ${noun}s.`];
  }
  if (held <= SAME * least) {
    return ["plain", `The extra bends gain next to nothing over degree ${simplest}.`];
  }
  return [
    "bad",
    `Overfitting: closer to these ${noun}s than degree ${simplest}, but worse on unseen ones.`,
  ];
}

export function bendStep(find, scene) {
  const { curves, grid } = scene;
  const slider = find("degree");
  const chosen = () => curves[slider.valueAsNumber - 1];
  const places = scene.u.map((u) => grid.indexOf(u));

  const plot = new Chart(find("curve-plot"), () => {
    plot.frame(scene.x, padded(scene.u, 0.07), scene.y, padded(scene.v, 0.18));
    glide(chosen().heights, false);
    drawRows(plot, scene);
  });
  const glide = gliding((heights) => {
    if (!plot.ready) return;
    const atRows = places.map((place) => heights[place]);
    drawMisses(plot, scene, atRows);
    plot.path("line", plot.through(grid.map((u, i) => [u, heights[i]])));
  }, 320);

  const series = (key) => curves.filter((c) => c[key] !== null).map((c) => [c.degree, c[key]]);
  const [fitted, held] = [series("fitted"), series("held_out")];
  // A wild curve's held-out miss runs off the top, or it would flatten all the others.
  const highest = Math.max(...[...fitted, ...held].map(([, miss]) => miss));
  const top = 1.15 * Math.min(highest, 3 * Math.max(fitted[0][1], held[0]?.[1] ?? 0)) || 1;
  const errors = new Chart(find("degree-plot"), () => {
    errors.frame(COUNT_AXIS, [0.5, curves.length + 0.5], missAxis(scene), [-0.03 * top, top]);
    drawChoice();
    if (scene.floor)
      drawLevel(errors, scene.floor, `floor: ${product([scene.floor, scene.y.unit])}`);
    for (const [name, points] of Object.entries({ fitted, held })) {
      errors.path(`series ${name}`, errors.through(points));
      errors.dots(`points ${name}`, points, name === "held" ? 3.6 : 2.8);
    }
  });

  function drawChoice() {
    if (!errors.ready) return;
    const [from, to] = [-0.4, 0.4].map((side) => errors.x(chosen().degree + side));
    const { top: y, height } = errors.box;
    errors.mark("choice", "rect", { x: from, y, width: to - from, height, rx: 4 });
  }

  function show() {
    const curve = chosen();
    write(find("degree-value"), String(curve.degree));
    writeProduct(find("fitted-miss"), [curve.fitted, scene.y.unit]);
    if (curve.held_out === null) {
      write(find("held-miss"), "none");
      delete find("held-miss").dataset.value;
    } else {
      writeProduct(find("held-miss"), [curve.held_out, scene.y.unit]);
    }
    announce(find("bend-verdict"), ...bendVerdict(scene, curve));
    glide(curve.heights, true);
    drawChoice();
  }

  slider.addEventListener("input", show);
  errors.onPoint(([degree]) => {
    slider.value = clamp(Math.round(degree), 1, curves.length);
    show();
  });
  show();
}
