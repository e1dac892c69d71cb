/** The panel's line to the extension, and what VS Code keeps for it when the window closes. */

import type { Action, FromPanel } from "../src/protocol";
import { button } from "./dom";

interface Saved {
  draft?: string;
}

const host = acquireVsCodeApi<Saved>();

export function post(message: FromPanel): void {
  host.postMessage(message);
}

export function saved(): Saved {
  return host.getState() ?? {};
}

export function save(state: Saved): void {
  host.setState(state);
}

export function actionButton(action: Action, label: string, glyph = ""): HTMLButtonElement {
  return button(label, () => post({ type: "action", action }), "quiet", glyph);
}
