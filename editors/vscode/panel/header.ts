/** The head of a panel: who the agent is, how it stands, and what can be done with its work. */

import type { Agent } from "../src/protocol";
import { look, standing } from "../src/standing";
import { el, icon } from "./dom";
import { actionButton } from "./host";

export class Header {
  readonly #sign = el("span", "sign");
  readonly #name = el("h1");
  readonly #about = el("span", "about");
  readonly #diff = actionButton("diff", "Changes", "diff-multiple");
  readonly #merge = actionButton("merge", "Merge", "git-merge");
  readonly #rewind = actionButton("rewind", "Rewind", "history");
  readonly #fork = actionButton("fork", "Fork", "repo-forked");
  readonly #buttons = el("nav", "", this.#diff, this.#merge, this.#rewind, this.#fork);
  readonly element = el("header", "", this.#sign, this.#name, this.#about, this.#buttons);

  constructor() {
    this.element.hidden = true;
  }

  update(agent: Agent): void {
    const word = standing(agent);
    if (this.#sign.title !== word) {
      this.#sign.title = word;
      this.#sign.replaceChildren(icon(look(word).icon, look(word).colour));
    }
    const about = [
      word,
      agent.queued && `${agent.queued} queued`,
      agent.error ?? agent.runtime,
      agent.worktree && "worktree",
    ];
    this.#name.textContent = agent.name;
    this.#about.textContent = about.filter(Boolean).join(" · ");
    this.#diff.hidden = !agent.project;
    this.#merge.hidden = !agent.worktree;
    this.#rewind.disabled = !!agent.task;
    this.element.hidden = false;
  }
}
