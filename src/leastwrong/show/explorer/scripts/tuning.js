// The controls that tune a descent: its rate, and how the feature is centred and scaled.

import { featureFor } from "./descent.js";
import { write } from "./dom.js";
import { rounded } from "./numbers.js";

// Each is a share of the largest stable rate. In a round bowl a smaller share does better.
const PRESETS = {
  small: () => 0.01,
  good: (limit) => Math.min(2 / 3, 0.3 / limit),
  big: () => 1.1,
};
const LOPSIDED = 50; // a variance beyond this, or under its inverse, makes centring too slow alone

export class Tuning {
  /** `changed` is told whether the feature changed, or only the rate. */
  constructor(find, scene, changed) {
    Object.assign(this, { find, scene });
    const [centre, scale] = [find("centre"), find("scale")];
    const variance = scene.x.unit ** 2;
    centre.checked = true;
    scale.checked = !(variance < LOPSIDED && variance > 1 / LOPSIDED);
    centre.disabled = !scene.rate_limits.none;
    scale.disabled = !scene.rate_limits.center;
    this.choose("good");

    for (const name of Object.keys(PRESETS)) {
      find(`rate-${name}`).addEventListener("click", () => {
        this.choose(name);
        changed(false);
      });
    }
    find("rate").addEventListener("input", ({ target }) => {
      this.choose(null, 10 ** target.valueAsNumber);
      changed(false);
    });
    for (const toggle of [centre, scale]) {
      toggle.addEventListener("change", () => {
        // Only a centred feature is scaled.
        if (toggle === scale) centre.checked = true;
        else scale.checked = centre.checked && scale.disabled;
        this.choose(this.preset, this.share);
        changed(true);
      });
    }
  }

  choose(preset, share) {
    const { find, scene } = this;
    this.scale = find("scale").checked ? "standard" : find("centre").checked ? "center" : "none";
    this.feature = featureFor(scene, this.scale);
    this.limit = scene.rate_limits[this.scale];
    this.preset = preset;
    this.share = preset ? PRESETS[preset](this.limit) : share;
    // The rate is the very number shown, so the same descent can be asked of the library.
    this.rate = Number((this.share * this.limit).toPrecision(2));

    find("rate").value = Math.log10(this.share);
    find("rate").setAttribute("aria-valuetext", rounded(this.rate));
    write(find("rate-value"), rounded(this.rate));
    write(find("rate-limit"), rounded(this.limit, 4));
    for (const name of Object.keys(PRESETS)) {
      find(`rate-${name}`).setAttribute("aria-pressed", name === preset);
    }
  }
}
