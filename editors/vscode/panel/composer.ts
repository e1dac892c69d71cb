/** The foot of a panel: the requests that wait, and the box to send or steer. */

import type { Agent, Request } from "../src/protocol";
import { canRetry } from "../src/standing";
import { button, el, icon } from "./dom";
import { actionButton, post, save, saved } from "./host";

export class Composer {
  readonly #box = el("textarea");
  readonly #cards = el("div", "cards");
  readonly #hint = el("span", "hint");
  readonly #steers = el("span", "text");
  readonly #clear = actionButton("clearSteers", "Clear");
  readonly #standing = el("div", "note", icon("compass"), this.#steers, this.#clear);
  readonly #retry = actionButton("retry", "Retry", "refresh");
  readonly #cancel = actionButton("cancel", "Cancel", "debug-stop");
  readonly #queue = button("Queue", () => this.#submit("send"), "quiet", "list-ordered");
  readonly #steer = button("Steer", () => this.#submit("steer"), "primary");
  readonly #send = button("Send", () => this.#submit("send"), "primary");
  readonly element = el("footer", "page", this.#cards, this.#standing);
  #task: string | null = null;

  constructor(private readonly onSubmit: () => void) {
    const buttons = [this.#retry, this.#cancel, this.#queue, this.#steer, this.#send];
    this.element.append(el("div", "box", this.#box, el("div", "bar", this.#hint, ...buttons)));
    this.element.hidden = true;
    this.#cards.ariaLive = this.#hint.ariaLive = "polite";
    this.#queue.title = "Send as the next task (Alt+Enter)";
    this.#box.ariaLabel = "Message";
    this.#box.value = saved().draft ?? "";
    this.#box.addEventListener("input", () => save({ draft: this.#box.value }));
    this.#box.addEventListener("keydown", (key) => {
      if (key.key !== "Enter" || key.shiftKey || key.isComposing) return;
      key.preventDefault();
      this.#submit(this.#task && !key.altKey ? "steer" : "send");
    });
  }

  update(agent: Agent): void {
    const busy = !!agent.task;
    if (agent.task !== this.#task) this.hint("");
    this.#task = agent.task;
    this.#box.placeholder = busy ? `Steer ${agent.name} as it works` : `Give ${agent.name} a task`;
    this.#cancel.hidden = this.#queue.hidden = this.#steer.hidden = !busy;
    this.#send.hidden = busy;
    this.#retry.hidden = !canRetry(agent);
    this.#standing.hidden = !agent.steering;
    this.#steers.textContent = agent.steering.trim();
    this.#showRequests(agent.requests);
    if (this.element.hidden) {
      this.element.hidden = false;
      if (document.hasFocus()) this.focus();
    }
  }

  focus(): void {
    this.#box.focus();
  }

  hint(text: string): void {
    this.#hint.textContent = text;
  }

  /** Put back a message that could not be sent. */
  restore(text: string): void {
    this.#write([text, this.#box.value].filter(Boolean).join("\n"));
  }

  #submit(type: "send" | "steer"): void {
    if (this.#box.value.trim()) {
      post({ type, text: this.#box.value });
      this.#write("");
      this.onSubmit();
    }
    this.focus();
  }

  #write(draft: string): void {
    this.#box.value = draft;
    save({ draft });
  }

  /** A card that stays is not redrawn, so it keeps the focus. */
  #showRequests(requests: Request[]): void {
    for (const shown of [...this.#cards.children]) {
      if (!requests.some(({ id }) => id === shown.id)) shown.remove();
    }
    for (const request of requests) {
      if (!document.getElementById(request.id)) this.#cards.append(this.#card(request));
    }
  }

  #card({ id, tool, kind, command, always }: Request): HTMLElement {
    const answer = (verdict: { allow: boolean; always?: boolean }) => () => {
      post({ type: "approve", request: id, ...verdict });
      this.focus();
    };
    const question = kind === "command" ? "Run this command?" : `Allow ${tool}?`;
    const buttons = [
      button("Allow", answer({ allow: true }), "primary"),
      always && button("Always allow", answer({ allow: true, always })),
      button("Deny", answer({ allow: false })),
    ];
    const card = el(
      "section",
      "card",
      el("div", "question", icon("shield", "notificationsWarningIcon.foreground"), question),
      el("pre", "", command),
      el("div", "bar", ...buttons),
    );
    return Object.assign(card, { id, ariaLabel: "Request" });
  }
}
