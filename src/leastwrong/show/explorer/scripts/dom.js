// Small ways to read and change the page.

import { brief, productOf } from "./numbers.js";

/** Text only, so that a column's name is never read as markup. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Show a product rounded, and keep its full precision in `data-value`. */
export function writeProduct(element, factors) {
  write(element, brief(factors));
  element.dataset.value = productOf(factors);
}

/** Say how things stand. The tone is "good", "bad" or "plain". */
export function announce(element, tone, text) {
  element.dataset.tone = tone;
  write(element, text);
}

export function setAll(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export const prefersStill = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

/** A function that takes a list of numbers, and eases `draw` there from the last list. */
export function gliding(draw, duration = 220) {
  let shown = null;
  let frame = 0;
  return (target, smoothly) => {
    cancelAnimationFrame(frame);
    const from = shown;
    const began = performance.now();
    const advance = () => {
      const left = Math.max(0, 1 - (performance.now() - began) / duration) ** 3;
      shown = target.map((value, i) => value + left * (from[i] - value));
      draw(shown);
      if (left) frame = requestAnimationFrame(advance);
    };
    if (smoothly && from && !prefersStill()) {
      advance();
    } else {
      shown = target;
      draw(shown);
    }
  };
}
