/** The open reviews: each is a tab with a multi-file diff, and ends when that closes. */

import {
  commands,
  Disposable,
  EventEmitter,
  type QuickPickItem,
  type Tab,
  type Uri,
  window,
  workspace,
} from "vscode";
import { inert, inform, pick, slowly, warn } from "../prompts";
import type { Server } from "../server";
import { Review } from "./review";
import { row, type Scope, Sides } from "./sides";

/** VS Code adds the number of files. */
const TITLE = /^Changes by (\S+)( \(.*\))?$/;

export class Reviews extends Disposable {
  readonly #open = new Map<string, Review>();
  /** A new tab gets its title late, so for a moment these may seem to have none. */
  readonly #redrawing = new Set<string>();
  readonly #changed = new EventEmitter<string>();
  /** Fires with an agent's name when its review is drawn, read again or closed. */
  readonly onChange = this.#changed.event;
  readonly #sides: Sides;

  constructor(private readonly server: Server) {
    super(() => Disposable.from(...parts, ...this.#open.values()).dispose() as void);
    const parts = [
      (this.#sides = new Sides(server)),
      window.tabGroups.onDidChangeTabs(({ closed }) => {
        for (const agent of closed.map(agentOf))
          if (agent && !tabsOf(agent).length && !this.#redrawing.has(agent)) this.#end(agent);
        this.#tellMenus();
      }),
      window.tabGroups.onDidChangeTabGroups(() => this.#tellMenus()),
      workspace.onDidChangeTextDocument(({ document }) => {
        if (!document.isDirty) return;
        for (const review of this.#open.values()) {
          review.noteEdit(document.uri, () => document.isDirty);
        }
      }),
      server.onAgents(() => this.#open.forEach((review) => review.keepUp())),
      server.onRemoved((agent) => window.tabGroups.close(tabsOf(agent), true)),
      server.onConnect(() => {
        const stale = tabs().filter((tab) => !tab.isDirty && !this.#open.has(agentOf(tab) ?? ""));
        void window.tabGroups.close(stale.filter(agentOf), true); // from the last session
      }),
    ];
  }

  /** The agent whose review is in front. */
  get active(): string | undefined {
    const tab = window.tabGroups.activeTabGroup.activeTab;
    return tab && agentOf(tab);
  }

  of(agent: string): Review | undefined {
    return this.#open.get(agent);
  }

  /** The review that shows a file. Of several on one checkout, the one in front or the latest. */
  showing(uri: Uri): Review | undefined {
    const reviews = [...this.#open.values()].filter((review) => review.pathOf(uri));
    return reviews.find(({ agent }) => agent === this.active) ?? reviews.at(-1);
  }

  /** Show all that is still to be decided. */
  async show(agent: string): Promise<void> {
    const review = this.of(agent) ?? new Review(agent, this.server, () => this.#refresh(agent));
    const { files, skipped, overlaps } = await slowly("Comparing", review.read());
    if (skipped.length) warn(`Left out of this review: ${skipped.join(", ")}.`);
    if (overlaps.length) warn(`You have since changed ${agent}'s lines in ${overlaps.join(", ")}.`);
    if (!files.length) inform(`${agent} has no changes to review.`);
    await this.#draw(review);
  }

  /** Show what one turn did, or what has changed since comments were sent. It can only be read. */
  async showPart(agent: string): Promise<void> {
    const { turns } = await this.server.call("history", { agent });
    const { label, scope } = await pick<QuickPickItem & { scope: Scope }>(`Review ${agent}`, [
      { label: "Since the last comments", scope: { agent, since_review: true } },
      ...turns.toReversed().map(({ turn, text }) => ({
        label: `Turn ${turn}`,
        description: inert(text),
        scope: { agent, turn },
      })),
    ]);
    const { root, files } = await this.server.call("diff", { ...scope, stat: true });
    if (!files.length) return inform(`${label}: ${agent} changed nothing.`);
    const edition = String(Date.now());
    await openDiff(
      `${label}: ${agent}`,
      files.map((file) => row(scope, root, file, edition)),
    );
  }

  /** After a command has moved an agent's files or what they are compared with. */
  async update(agent: string): Promise<void> {
    const review = this.of(agent);
    if (!review) return;
    await review.read();
    if (!review.hasSameFiles) await this.#draw(review);
  }

  /** The id of an agent's changes, for `expect`. With its review open, all must have been seen. */
  async vouch(agent: string): Promise<string> {
    const review = this.of(agent);
    if (!review) return (await this.server.call("diff", { agent, all: true, stat: true })).id;
    const { id } = await review.read();
    if (!review.hasNews) return id;
    await this.#draw(review);
    throw new Error(
      `${agent} has changed more since you opened its review, which now shows that too. Read it, then try again.`,
    );
  }

  async #draw(review: Review): Promise<void> {
    const { agent, diff } = review;
    const earlier = tabsOf(agent);
    const closeEarlier = () =>
      window.tabGroups.close(
        tabs().filter((tab) => earlier.includes(tab)),
        true,
      );
    if (!diff?.files.length) return void (await closeEarlier());
    this.#open.set(agent, review);
    this.#redrawing.add(agent);
    try {
      await openDiff(`Changes by ${agent}`, review.draw(diff));
      await closeEarlier();
    } finally {
      this.#redrawing.delete(agent);
    }
    this.#changed.fire(agent);
  }

  #refresh(agent: string): void {
    const paths = this.of(agent)?.diff?.files.map(({ path }) => path);
    this.#sides.reload(agent, paths ?? []);
    this.#changed.fire(agent);
  }

  #end(agent: string): void {
    this.of(agent)?.dispose();
    this.#open.delete(agent);
    this.#changed.fire(agent);
  }

  #tellMenus(): void {
    const agent = this.server.agent(this.active ?? "");
    const kind = agent && (agent.worktree ? "worktree" : "checkout");
    void commands.executeCommand("setContext", "sage.review", kind);
  }
}

async function openDiff(title: string, rows: ReturnType<typeof row>[]): Promise<void> {
  await commands.executeCommand("workbench.action.focusFirstEditorGroup");
  await commands.executeCommand("vscode.changes", title, rows);
  await commands.executeCommand("workbench.action.keepEditor"); // or the next file would replace it
}

function tabs(): Tab[] {
  return window.tabGroups.all.flatMap((group) => group.tabs);
}

function tabsOf(agent: string): Tab[] {
  return tabs().filter((tab) => agentOf(tab) === agent);
}

function agentOf({ label }: Tab): string | undefined {
  return TITLE.exec(label)?.[1];
}
