// Step 2: run gradient descent, and keep its views together.

import { Descent } from "./descent.js";
import { announce, write, writeProduct } from "./dom.js";
import { LossCurve, LossMap } from "./landscape.js";
import { lossOf } from "./line.js";
import { rounded } from "./numbers.js";
import { LinePlot } from "./scatter.js";
import { showStages } from "./stages.js";
import { Tuning } from "./tuning.js";

const LEAP = 300;
// For a descent that is slow though its rate is near the limit.
const REMEDIES = {
  none: "The valley is narrow, and a higher rate would climb its walls. Turn on centring.",
  center: "No one rate suits both the intercept and the slope. Turn on scaling.",
  standard: "Each step overshoots almost to where it began. Lower the rate.",
};

/** Steps a second: slow enough to follow at first, then ever faster, so a crawl still ends. */
const paceAt = (steps) => 2.5 + steps / 2;

function verdictOn({ outcome, steps }, { rate, limit, scale }) {
  const after = `${rounded(steps)} step${steps === 1 ? "" : "s"}`;
  const advice = rate < limit / 2 ? "Raise the rate." : REMEDIES[scale];
  if (outcome === "converged") {
    const when = steps ? `Converged after ${after}` : "Already there";
    return ["good", `${when}: the ground is level, and no line has a smaller loss.`];
  }
  if (outcome === "diverged") {
    const cause = "Each step jumped across the valley and landed higher up the other side.";
    return ["bad", `Diverged after ${after}. ${cause} Choose a rate below ${rounded(limit, 4)}.`];
  }
  if (outcome) return ["bad", `Stopped after ${after}, still short of the bottom. ${advice}`];
  if (rate >= limit) {
    return ["bad", "This rate is past the limit: every step overshoots by more than the last."];
  }
  if (!steps)
    return ["plain", "Press Play, or pick another start on the map. The × is the bottom."];
  if (steps < LEAP) return ["plain", "Heading downhill. The steps shorten as the ground levels."];
  return ["plain", `Still going downhill, but slowly. ${advice}`];
}

export function descendStep(find, scene, shared) {
  let descent = new Descent(scene, shared.line);
  let frame = 0;
  const tuning = new Tuning(find, scene, (featureChanged) => {
    if (featureChanged || descent.outcome) reset();
    if (featureChanged) map.redraw();
    show();
  });
  const now = () => ({ descent, feature: tuning.feature });
  const map = new LossMap(find("map-plot"), scene, now, (line) => shared.set(line, "map"));
  const curve = new LossCurve(find("loss-plot"), scene, now);
  new LinePlot(find("descent-plot"), scene, shared);

  function show() {
    write(find("steps"), rounded(descent.steps));
    writeProduct(find("descent-rmse"), [Math.sqrt(lossOf(scene, descent.line)), scene.y.unit]);
    announce(find("outcome"), ...verdictOn(descent, tuning));
    find("outcome").dataset.outcome = descent.outcome ?? "";
    showStages(find, scene, descent, tuning);
    map.draw();
    curve.draw();
  }

  function advance(count, cause) {
    descent.advance(tuning.feature, tuning.rate, count);
    shared.set(descent.line, cause);
  }

  function pause() {
    cancelAnimationFrame(frame);
    frame = 0;
    write(find("play"), "Play");
  }

  function reset() {
    shared.set(descent.start, "reset");
  }

  function play() {
    if (descent.outcome) reset();
    let owed = 1;
    let before = null;
    const tick = (time) => {
      const pace = paceAt(descent.steps);
      owed += (Math.min(time - (before ?? time), 100) / 1000) * pace;
      before = time;
      if (owed >= 1) advance(Math.floor(owed), pace < 12 ? "step" : "rush");
      owed %= 1;
      if (descent.outcome) pause();
      else frame = requestAnimationFrame(tick);
    };
    frame = requestAnimationFrame(tick);
    write(find("play"), "Pause");
  }

  shared.watch((line, cause) => {
    if (cause !== "step" && cause !== "rush") {
      pause();
      descent = new Descent(scene, line);
      if (cause !== "map") map.include(line); // or it would move under the pointer
    } else if (lossOf(scene, line) > lossOf(scene, descent.start)) {
      map.include(line);
    }
    show();
  });
  find("play").addEventListener("click", () => (frame ? pause() : play()));
  find("reset").addEventListener("click", reset);
  for (const [id, count] of Object.entries({ step: 1, leap: LEAP })) {
    find(id).addEventListener("click", () => {
      pause();
      advance(count, "step");
    });
  }
  show();
  return pause;
}
