/** The menu of an agent's slash commands, while the message is just `/` and a name's start. */

import type { SlashCommand } from "../src/protocol";
import { el } from "./dom";
import { post } from "./host";

export class Completion {
  readonly element = el("div", "menu");
  #commands: SlashCommand[] = [];
  #shown: SlashCommand[] = [];
  #chosen = 0;

  constructor(
    private readonly box: HTMLTextAreaElement,
    private readonly write: (text: string) => void,
  ) {
    Object.assign(this.element, { role: "listbox", ariaLabel: "Slash commands", hidden: true });
    box.addEventListener("input", () => {
      if (this.#typed() !== undefined && this.element.hidden) post({ type: "commands" });
      this.#filter();
    });
    box.addEventListener("blur", () => this.#show([]));
  }

  offer(commands: SlashCommand[]): void {
    this.#commands = commands;
    if (this.element.hidden && document.activeElement === this.box) this.#filter();
  }

  /** Whether a key was for the menu. Enter on a name that is whole already sends it. */
  takes({ key }: KeyboardEvent): boolean {
    const [chosen, { length }] = [this.#shown[this.#chosen], this.#shown];
    if (!chosen) return false;
    const whole = chosen.name === this.#typed();
    if (key === "ArrowDown") this.#show(this.#shown, (this.#chosen + 1) % length);
    else if (key === "ArrowUp") this.#show(this.#shown, (this.#chosen + length - 1) % length);
    else if (key === "Tab" || (key === "Enter" && !whole)) this.#accept(chosen);
    else if (key === "Escape" || key === "Enter") this.#show([]);
    else return false;
    return !(key === "Enter" && whole);
  }

  #typed(): string | undefined {
    return /^\/(\S*)$/.exec(this.box.value)?.[1];
  }

  #filter(): void {
    const typed = this.#typed();
    if (typed === undefined) return this.#show([]);
    const rank = ({ name }: SlashCommand) => (name === typed ? 0 : name.startsWith(typed) ? 1 : 2);
    const matches = this.#commands.filter(({ name }) => name.includes(typed));
    this.#show(matches.toSorted((a, b) => rank(a) - rank(b)));
  }

  #accept({ name }: SlashCommand): void {
    this.write(`/${name} `);
    this.#show([]);
  }

  #show(commands: SlashCommand[], chosen = 0): void {
    [this.#shown, this.#chosen] = [commands, chosen];
    const options = commands.map((command, index) => {
      const option = el("div", "", el("b", "", `/${command.name}`), command.description);
      option.addEventListener("mousedown", (press) => {
        press.preventDefault(); // the box keeps the focus
        this.#accept(command);
      });
      return Object.assign(option, { role: "option", ariaSelected: String(index === chosen) });
    });
    this.element.replaceChildren(...options);
    this.element.hidden = !options.length;
    this.box.ariaActiveDescendantElement = options[chosen] ?? null;
    options[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
