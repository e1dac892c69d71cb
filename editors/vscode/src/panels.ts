/** The open panels: at most one for each agent. */

import {
  type ExtensionContext,
  type Tab,
  TabInputWebview,
  ViewColumn,
  type WebviewPanel,
  window,
} from "vscode";
import { Drafts } from "./drafts";
import { Panel } from "./panel";
import { attempt } from "./prompts";
import type { Server } from "./server";

export const VIEW_TYPE = "sage.agent";

export class Panels {
  readonly #open = new Map<string, Panel>();
  readonly #drafts: Drafts;

  constructor(
    private readonly server: Server,
    private readonly context: ExtensionContext,
  ) {
    this.#drafts = new Drafts(context.workspaceState);
    server.onBatch((batch) => this.#open.get(batch.agent)?.draw(batch));
    server.onAgents(() => this.#open.forEach((panel) => panel.update()));
    server.onRemoved((name) => this.#drafts.forget(name));
    server.onConnect(() => this.#open.forEach((panel) => void attempt(() => panel.follow())));
  }

  /** The agent whose panel has the focus. */
  get active(): string | undefined {
    return [...this.#open.values()].find((panel) => panel.view.active)?.name;
  }

  isVisible(name: string): boolean {
    return this.#open.get(name)?.view.visible ?? false;
  }

  /** Panels share one column, beside the code. */
  show(name: string, { preserveFocus = false } = {}): void {
    const known = this.#open.get(name)?.view;
    if (known) return known.reveal(undefined, preserveFocus);
    // VS Code hands over a tab from the last session only once it is in front: replace it.
    const tabs = window.tabGroups.all.flatMap((group) => group.tabs).filter(isPanel);
    const dormant = tabs.find(({ label }) => label === name);
    if (dormant) void window.tabGroups.close(dormant, true);
    const beside = window.visibleTextEditors.length ? ViewColumn.Beside : ViewColumn.Active;
    const viewColumn = (dormant ?? tabs[0])?.group.viewColumn ?? beside;
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    const view = window.createWebviewPanel(VIEW_TYPE, name, { viewColumn, preserveFocus }, options);
    this.adopt(view);
  }

  /** Take charge of a webview: a new one, or one that VS Code kept from the last session. */
  adopt(view: WebviewPanel): void {
    const name = view.title;
    if (this.#open.has(name)) return void view.dispose();
    this.#open.set(name, new Panel(view, this.server, this.#drafts, this.context.extensionUri));
    view.onDidDispose(() => {
      this.#open.delete(name);
      if (this.server.running) void attempt(() => this.server.call("unsubscribe", { agent: name }));
    });
  }
}

function isPanel({ input }: Tab): boolean {
  return input instanceof TabInputWebview && input.viewType.endsWith(VIEW_TYPE);
}
