// Glossary entries, shown beside a term on hover or focus.

import { clamp } from "./numbers.js";

export function explainTerms(root, find) {
  let open = null;
  const close = () => {
    if (open) open.hidden = true;
    open = null;
  };
  for (const term of root.querySelectorAll(".term")) {
    const show = () => {
      close();
      open = find(term.getAttribute("aria-describedby"));
      open.hidden = false;
      const [word, page] = [term.getBoundingClientRect(), root.getBoundingClientRect()];
      const fits = word.bottom + open.offsetHeight + 12 < Math.min(innerHeight, page.bottom);
      const top = fits ? word.bottom + 6 : word.top - open.offsetHeight - 6;
      open.style.left = `${clamp(word.left - page.left, 8, page.width - open.offsetWidth - 8)}px`;
      open.style.top = `${Math.max(0, top - page.top)}px`;
    };
    term.addEventListener("mouseenter", show);
    term.addEventListener("focus", show);
    term.addEventListener("mouseleave", close);
    term.addEventListener("blur", close);
  }
  root.addEventListener("keydown", ({ key }) => key === "Escape" && close());
}
