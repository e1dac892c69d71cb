/** The box to send or steer, with what the next task runs under. */

import type { Draft } from "../src/messages";
import type { Agent } from "../src/protocol";
import { canRetry } from "../src/standing";
import { Completion } from "./completion";
import { button, el } from "./dom";
import { actionButton, post } from "./host";
import { Images } from "./images";

export class Composer {
  readonly #box = el("textarea");
  readonly #images = new Images(() => this.#changed({ images: this.#images.all }));
  readonly completion = new Completion(this.#box, (text) => this.#write(text));
  readonly #hint = el("div", "hint");
  readonly #plan = button("Plan", () => this.#setPlan(!this.#planning), "quiet", "checklist");
  readonly #retry = actionButton("retry", "Retry", "refresh");
  readonly #cancel = actionButton("cancel", "Cancel", "debug-stop");
  readonly #queue = button("Queue", () => this.#submit("send"), "quiet", "list-ordered");
  readonly #steer = button("Steer", () => this.#submit("steer"), "primary");
  readonly #send = button("Send", () => this.#submit("send"), "primary");
  readonly element = el("div", "box", this.completion.element, this.#images.element, this.#box);
  #agent: Agent | undefined;
  #planning = false;

  constructor(private readonly onSubmit: () => void) {
    const buttons = [this.#retry, this.#cancel, this.#queue, this.#steer, this.#send];
    this.element.append(el("div", "bar", this.#plan, this.#hint, ...buttons));
    this.#hint.ariaLive = "polite";
    this.#plan.title = "Have it read and propose a plan, before it changes anything";
    this.#queue.title = "Send as the next task (Alt+Enter)";
    this.#box.ariaLabel = "Message";
    this.#box.addEventListener("input", () => this.#changed({ text: this.#box.value }));
    this.#box.addEventListener("paste", (paste) => void this.#images.paste(paste));
    this.#box.addEventListener("keydown", (key) => {
      if (key.shiftKey || key.isComposing) return;
      if (this.completion.takes(key)) return key.preventDefault();
      if (key.key !== "Enter") return;
      key.preventDefault();
      this.#submit(this.#steering && !key.altKey ? "steer" : "send");
    });
  }

  /** A steer is words alone, so a message with images or for a plan waits for its own task. */
  get #steering(): boolean {
    return !!this.#agent?.task && !this.#planning && !this.#images.all.length;
  }

  update(agent: Agent): void {
    if (agent.task !== this.#agent?.task) this.hint("");
    this.#agent = agent;
    this.#draw();
  }

  focus(): void {
    this.#box.focus();
  }

  hint(text: string): void {
    this.#hint.textContent = text;
  }

  /** Put back a draft, or a message that could not be sent, before whatever has been typed. */
  restore({ text, images, plan }: Draft): void {
    images.forEach((image) => this.#images.add(image));
    this.#planning ||= plan;
    this.#box.value = [text, this.#box.value].filter(Boolean).join("\n");
    this.#changed(this.#draft());
  }

  #draft(): Draft {
    return { text: this.#box.value, images: this.#images.all, plan: this.#planning };
  }

  #submit(type: "send" | "steer"): void {
    if (this.#box.value.trim()) {
      post({ type, draft: this.#draft() });
      this.#images.clear();
      this.#planning = false;
      this.#box.value = "";
      this.#changed(this.#draft());
      this.onSubmit();
    }
    this.focus();
  }

  #write(text: string): void {
    this.#box.value = text;
    this.#changed({ text });
  }

  #setPlan(plan: boolean): void {
    this.#planning = plan;
    this.#changed({ plan });
    this.focus();
  }

  #changed(change: Partial<Draft>): void {
    post({ type: "draft", change });
    this.#draw();
  }

  #draw(): void {
    if (!this.#agent) return;
    const { name, task } = this.#agent;
    const purpose = this.#planning ? `Give ${name} a task to plan` : `Give ${name} a task`;
    this.#box.placeholder = this.#steering ? `Steer ${name} as it works` : purpose;
    this.#plan.ariaPressed = String(this.#planning);
    this.#cancel.hidden = this.#queue.hidden = !task;
    this.#queue.className = this.#steering ? "quiet" : "primary";
    this.#steer.hidden = !this.#steering;
    this.#send.hidden = !!task;
    this.#retry.hidden = !canRetry(this.#agent);
  }
}
