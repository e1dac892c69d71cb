/** The panel's line to the extension. */

import type { Action, FromPanel } from "../src/messages";
import { button } from "./dom";

const host = acquireVsCodeApi();
host.setState({}); // VS Code restores only the panels that have a state

export function post(message: FromPanel): void {
  host.postMessage(message);
}

export function actionButton(action: Action, label: string, glyph = ""): HTMLButtonElement {
  return button(label, () => post({ type: "action", action }), "quiet", glyph);
}
