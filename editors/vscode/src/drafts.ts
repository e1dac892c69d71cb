/** Unsent messages. They outlast their panels and, but for their images, the window. */

import type { Memento } from "vscode";
import type { Draft } from "./messages";

const KEY = "drafts";

export class Drafts {
  readonly #drafts: Map<string, Draft>;

  constructor(private readonly storage: Memento) {
    this.#drafts = new Map(storage.get<[string, Draft][]>(KEY));
  }

  of(agent: string): Draft {
    return this.#drafts.get(agent) ?? { text: "", images: [], plan: false };
  }

  change(agent: string, change: Partial<Draft>): void {
    this.#drafts.set(agent, { ...this.of(agent), ...change });
    this.#save();
  }

  forget(agent: string): void {
    if (this.#drafts.delete(agent)) this.#save();
  }

  #save(): void {
    const written = [...this.#drafts].filter(([, { text }]) => text);
    const kept = written.map(([agent, draft]) => [agent, { ...draft, images: [] }]);
    void this.storage.update(KEY, kept);
  }
}
