/** What lies ahead of an agent: its own to-do list, its standing steers and its queued tasks. */

import type { Queued } from "../src/messages";
import type { Agent, Piece } from "../src/protocol";
import { el, fold, icon, iconButton, keepInStep } from "./dom";
import { actionButton, post } from "./host";

const MARKS: Record<string, [glyph: string, colour: string]> = {
  completed: ["pass-filled", "testing.iconPassed"],
  in_progress: ["arrow-circle-right", "textLink.foreground"],
};

export class Agenda {
  readonly #progress = el("span");
  readonly #entries = el("ul");
  readonly #todo = fold(icon("tasklist"), this.#progress, this.#entries);
  readonly #steers = el("span", "text");
  readonly #clear = actionButton("clearSteers", "Clear");
  readonly #standing = el("div", "note", icon("compass"), this.#steers, this.#clear);
  readonly #queue = el("div", "queue");
  readonly element = el("div", "agenda", this.#todo, this.#standing, this.#queue);

  constructor() {
    this.#todo.hidden = true;
    this.#todo.className = "todo";
    this.#entries.ariaLabel = "To do";
  }

  update({ steering }: Agent): void {
    this.#standing.hidden = !steering;
    this.#steers.textContent = steering.trim();
  }

  showTodo(entries: Piece["entries"]): void {
    const done = entries.filter(({ status }) => status === "completed").length;
    const current = entries.find(({ status }) => status === "in_progress");
    const now = el("span", "now", current && ` · ${current.text}`);
    this.#todo.hidden = !entries.length;
    this.#progress.replaceChildren(el("b", "", `${done} of ${entries.length} done`), now);
    this.#entries.replaceChildren(
      ...entries.map(({ text, status = "" }) => {
        const [glyph, colour] = MARKS[status] ?? ["circle-large-outline", ""];
        return el("li", status in MARKS ? status : "", icon(glyph, colour), el("span", "", text));
      }),
    );
  }

  showQueue(tasks: Queued[]): void {
    keepInStep(this.#queue, tasks, ({ id, text }) => {
      const title = el("span", "", el("b", "", "Queued"), " ", text.slice(0, 200));
      const cancel = () => post({ type: "cancel", task: id });
      return el(
        "div",
        "queued",
        fold(icon("clock"), title, el("div", "text", text)),
        iconButton("Cancel this queued task", "close", cancel),
      );
    });
  }
}
