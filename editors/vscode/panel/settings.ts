/** The line under the box: what the agent runs on, each a button, and how full its context is. */

import type { Action } from "../src/messages";
import type { Agent, Batch } from "../src/protocol";
import { el } from "./dom";
import { actionButton } from "./host";

/** The share of the context from which its gauge is a warning. */
const NEARLY_FULL = 0.8;

export class Settings {
  readonly #model = setting("setModel", "Change the model", "sparkle");
  readonly #effort = setting("setEffort", "Change the effort", "dashboard");
  readonly #level = setting("setPermissions", "Change the permissions", "shield");
  readonly #ring = el("span", "ring");
  readonly #share = el("span");
  readonly #gauge = el("span", "gauge", this.#ring, this.#share);
  readonly element = el("div", "settings", this.#model, this.#effort, this.#level, this.#gauge);

  constructor() {
    Object.assign(this.#gauge, { role: "meter", ariaLabel: "Context", hidden: true });
  }

  update({ model, effort, permissions }: Agent): void {
    this.#model.lastChild!.textContent = model ?? "default model";
    this.#effort.lastChild!.textContent = effort ?? "default effort";
    this.#level.lastChild!.textContent = permissions;
  }

  showContext({ context, reset }: Batch): void {
    if (!context && !reset) return;
    this.#gauge.hidden = !context?.size;
    if (!context?.size) return;
    const share = Math.min(context.used / context.size, 1);
    const percent = Math.round(share * 100);
    const [used, size] = [context.used, context.size].map((each) => each.toLocaleString("en"));
    this.#ring.style.setProperty("--share", `${percent}%`);
    this.#share.textContent = `${percent}% of context`;
    this.#gauge.classList.toggle("warning", share >= NEARLY_FULL);
    this.#gauge.ariaValueNow = String(percent);
    this.#gauge.title = `${used} of ${size} tokens`;
  }
}

function setting(action: Action, purpose: string, glyph: string): HTMLButtonElement {
  return Object.assign(actionButton(action, purpose, glyph), { ariaLabel: null });
}
