// Step 4: choose a value, and read off the prediction and its range.

import { Chart, padded } from "./chart.js";
import { announce, write } from "./dom.js";
import { clamp, inStandard, inUnits, valueText } from "./numbers.js";
import { drawRows } from "./scatter.js";

export function predictStep(find, scene) {
  const { x, y, forecasts } = scene;
  const { prediction, step } = forecasts;
  const [low, high] = [forecasts.low ?? prediction, forecasts.high ?? prediction];
  const us = forecasts.x.map((value) => inStandard(x, value));
  const seen = [scene.u[0], scene.u.at(-1)];
  const slider = find("choice");
  const nearest = (value) => clamp(Math.round((value - forecasts.x[0]) / step), 0, us.length - 1);
  const along = (heights) => us.map((u, i) => [u, heights[i]]);
  const xText = (value) => valueText(x, value, step);

  const chart = new Chart(find("forecast-plot"), () => {
    chart.frame(x, padded(us, 0.015), y, padded([...scene.v, ...low, ...high], 0.04));
    const { left, top, width, height } = chart.box;
    const outside = (edge, u) => `M${edge},${top}H${chart.x(u)}v${height}H${edge}z`;
    chart.path("unseen", outside(left, seen[0]) + outside(left + width, seen[1]));
    chart.path("band", chart.through([...along(low), ...along(high).reverse()]));
    drawRows(chart, scene);
    chart.path("line", chart.through(along(prediction)));
    show();
  });

  function drawPick(i) {
    const at = (heights) => chart.point(us[i], heights[i]);
    const { left, top, height } = chart.box;
    chart.path("level", `M${at(prediction)}H${left}M${at(low)}V${top + height}`);
    chart.path("whisker", `M${at(low)}m-6,0h12m-6,0L${at(high)}m-6,0h12`);
    chart.dots("here", [[us[i], prediction[i]]], 7);
  }

  function show() {
    const i = nearest(slider.valueAsNumber);
    const chosen = xText(forecasts.x[i]) + (x.date ? "" : x.suffix);
    write(find("chosen"), chosen);
    slider.setAttribute("aria-valuetext", chosen);
    for (const [id, heights] of Object.entries({ prediction, low, high })) {
      const value = inUnits(y, heights[i]);
      write(find(id), valueText(y, value, y.unit));
      find(id).dataset.value = value;
    }
    const span = seen.map((u) => xText(inUnits(x, u))).join(" to ");
    if (us[i] < seen[0] - 1e-9 || us[i] > seen[1] + 1e-9) {
      const doubt =
        "Nothing says that the line holds out here, and the range cannot allow for that.";
      announce(find("caution"), "bad", `This is outside the values seen (${span}). ${doubt}`);
    } else {
      announce(find("caution"), "plain", `This is within the values seen (${span}).`);
    }
    if (chart.ready) drawPick(i);
  }

  slider.addEventListener("input", show);
  chart.onPoint(([u]) => {
    slider.value = forecasts.x[nearest(inUnits(x, u))];
    show();
  });
  show();
}
