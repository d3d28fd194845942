// The explorer as a page of its own: all four steps, one below another.

import { prefersStill } from "./dom.js";
import { mount } from "./explorer.js";

mount(document.querySelector(".leastwrong"), (section) => {
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView({ behavior: prefersStill() ? "auto" : "smooth" });
});
