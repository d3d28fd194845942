// Bring the four steps to life inside one root element.

import { bendStep } from "./bend.js";
import { descendStep } from "./descend.js";
import { drawStep } from "./draw.js";
import { SharedLine } from "./line.js";
import { predictStep } from "./predict.js";
import { explainTerms } from "./terms.js";

/** `visit` is given the section that a button in the list of steps names, and that button. */
export function mount(root, visit) {
  const find = (id) => root.getRootNode().getElementById(id);
  const scene = JSON.parse(find("scene").textContent);
  const shared = new SharedLine();
  drawStep(find, scene, shared);
  const pause = descendStep(find, scene, shared);
  bendStep(find, scene);
  predictStep(find, scene);
  explainTerms(root, find);
  for (const button of root.querySelectorAll("nav button")) {
    button.addEventListener("click", () =>
      visit(find(button.getAttribute("aria-controls")), button),
    );
  }
  return { scene, shared, pause };
}
