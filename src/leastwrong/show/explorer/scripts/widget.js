// The explorer in a notebook cell: one step at a time, with the line shared with Python.

import { mount } from "./explorer.js";
import { fromCoefficients, toCoefficients } from "./line.js";

/** A notebook's theme need not be the system's, but light text gives a dark one away. */
function followTheme(host, root) {
  const [red, green, blue] = getComputedStyle(host).color.match(/[\d.]+/g) ?? [];
  if (red) root.style.colorScheme = +red + +green + +blue > 384 ? "dark" : "light";
}

function render({ model, el }) {
  // A shadow root keeps styles and ids apart from the notebook's, and from another explorer's.
  const host = el.appendChild(document.createElement("div"));
  host.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the arrow keys
  host.attachShadow({ mode: "open" }).innerHTML = model.get("_html");
  const root = host.shadowRoot.querySelector(".leastwrong");
  root.classList.add("cell");
  new IntersectionObserver(() => followTheme(host, root)).observe(host);

  const { scene, shared, pause } = mount(root, (shown, pressed) => {
    for (const section of root.querySelectorAll("section")) section.hidden = section !== shown;
    for (const button of root.querySelectorAll("nav button")) {
      button.setAttribute("aria-pressed", button === pressed);
    }
  });
  root.querySelector("nav button").click();

  let sending = false;
  function receive() {
    const [intercept, slope] = [model.get("intercept"), model.get("slope")];
    const mine = toCoefficients(scene, shared.line);
    if (sending || intercept === null || slope === null) return;
    if (intercept === mine.intercept && slope === mine.slope) return;
    const line = fromCoefficients(scene, { intercept, slope });
    if (Number.isFinite(line.level ** 2 + line.tilt ** 2)) shared.set(line, "python");
  }
  shared.watch((line, cause) => {
    if (cause === "python") return;
    sending = true;
    for (const [name, value] of Object.entries(toCoefficients(scene, line))) {
      model.set(name, Number.isFinite(value) ? value : null);
    }
    sending = false;
    model.save_changes();
  });
  model.on("change:intercept", receive);
  model.on("change:slope", receive);
  receive();
  return pause;
}

export default { render };
