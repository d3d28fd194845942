// Step 1: drag a line, and watch its loss.

import { announce, write, writeProduct } from "./dom.js";
import { bestLine, equationOf, FLAT, leastLoss, lossOf } from "./line.js";
import { product } from "./numbers.js";
import { LinePlot } from "./scatter.js";

export function drawStep(find, scene, shared) {
  const plot = new LinePlot(find("draw-plot"), scene, shared);
  const { unit, suffix } = scene.y;
  const miss = (line) => Math.sqrt(lossOf(scene, line));
  let record = FLAT;

  function fillColumn(column, line) {
    const loss = lossOf(scene, line);
    writeProduct(find(`${column}-sum`), [-line.level, scene.rows, unit]);
    writeProduct(find(`${column}-rss`), [loss, scene.rows, unit, unit]);
    writeProduct(find(`${column}-mse`), [loss, unit, unit]);
    writeProduct(find(`${column}-rmse`), [miss(line), unit]);
    fillMeter(column, line);
  }

  function fillMeter(part, line) {
    find(`meter-${part}`).style.width = `${Math.min(100, 70 * miss(line))}%`;
  }

  function judge() {
    const least = Math.sqrt(leastLoss(scene));
    const close = miss(record) <= 1.01 * least + 1e-9;
    const text =
      `The best line's typical miss is ${product([least, unit])}${suffix}.\n` +
      `${equationOf(scene, bestLine(scene))}${close ? "\nYou came within 1% of it." : ""}`;
    announce(find("least"), "good", plot.revealed ? text : "");
  }

  function show(line, cause) {
    const byHand = cause === "hand" || cause === "map";
    if (byHand && miss(line) < miss(record)) record = line;
    fillColumn("now", line);
    fillColumn("record", record);
    writeProduct(find("draw-headline"), [miss(line), unit]);
    write(find("equation"), equationOf(scene, line));
    judge();
  }

  find("squares").addEventListener("change", ({ target }) => {
    plot.squares = target.checked;
    plot.redraw();
  });
  find("reveal").addEventListener("click", ({ target }) => {
    plot.revealed = !plot.revealed;
    target.setAttribute("aria-pressed", plot.revealed);
    for (const part of find("draw").querySelectorAll("[data-revealed]")) {
      part.hidden = !plot.revealed;
    }
    plot.redraw();
    judge();
  });
  find("flatten").addEventListener("click", () => shared.set(FLAT, "hand"));
  shared.watch(show);
  fillMeter("least", bestLine(scene));
  show(shared.line);
}
