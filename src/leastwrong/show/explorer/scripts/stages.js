// The four stages of the loop, with the numbers of the step that comes next.

import { settingsOf } from "./descent.js";
import { write, writeProduct } from "./dom.js";
import { lossOf, measuredFrom, sumText } from "./line.js";
import { inUnits, product, resolved, rounded } from "./numbers.js";

function featureText({ x }, scale) {
  if (scale === "none") return measuredFrom(x, 0, 1);
  const centred = measuredFrom(x, x.origin, x.unit / 10);
  return scale === "center" ? centred : `${centred} ÷ ${rounded(x.unit)}`;
}

export function showStages(find, scene, descent, { feature, rate, scale }) {
  const { y } = scene;
  const [now, next] = [descent.line, descent.next(feature, rate)].map((line) => {
    const [intercept, slope] = settingsOf(feature, line);
    return { intercept: resolved(inUnits(y, intercept), y.unit / 100, 4), slope: [slope, y.unit] };
  });
  const gradient = descent.gradient(feature);
  write(find("stage-predict"), sumText(now.intercept, now.slope, featureText(scene, scale)));
  writeProduct(find("stage-mse"), [lossOf(scene, descent.line), y.unit, y.unit]);
  writeProduct(find("gradient-intercept"), [gradient[0], y.unit]);
  writeProduct(find("gradient-slope"), [gradient[1], y.unit]);
  write(find("nudge-intercept"), `${now.intercept} → ${next.intercept}`);
  write(find("nudge-slope"), `${product(now.slope, 4)} → ${product(next.slope, 4)}`);
}
