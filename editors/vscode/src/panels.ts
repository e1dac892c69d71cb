/** One webview for each agent. This side relays; the code in ../panel draws. */

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { commands, Range, Uri, ViewColumn, type WebviewPanel, window } from "vscode";
import { attempt } from "./prompts";
import { ACTIONS, type Batch, type FromPanel, type ToPanel } from "./protocol";
import type { Server } from "./server";

export const VIEW_TYPE = "sage.agent";
const FIRST_PAGE = 200;

export class Panels {
  readonly #open = new Map<string, Panel>();

  constructor(
    private readonly server: Server,
    private readonly root: Uri,
  ) {
    server.onBatch((batch) => this.#open.get(batch.agent)?.draw(batch));
    server.onAgents(() => this.#open.forEach((panel) => panel.update()));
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
    const beside = window.visibleTextEditors.length ? ViewColumn.Beside : ViewColumn.Active;
    const viewColumn = [...this.#open.values()][0]?.view.viewColumn ?? beside;
    const options = { retainContextWhenHidden: true, enableFindWidget: true };
    const view = window.createWebviewPanel(VIEW_TYPE, name, { viewColumn, preserveFocus }, options);
    this.adopt(view);
  }

  /** Take charge of a webview: a new one, or one that VS Code kept from the last session. */
  adopt(view: WebviewPanel): void {
    const name = view.title;
    if (this.#open.has(name)) return void view.dispose();
    this.#open.set(name, new Panel(name, view, this.server, this.root));
    view.onDidDispose(() => {
      this.#open.delete(name);
      if (this.server.running) void attempt(() => this.server.call("unsubscribe", { agent: name }));
    });
  }
}

class Panel {
  #listening = false;
  #cursor: string | undefined;
  #limit = FIRST_PAGE;

  constructor(
    readonly name: string,
    readonly view: WebviewPanel,
    private readonly server: Server,
    root: Uri,
  ) {
    const { webview } = view;
    const dist = Uri.joinPath(root, "dist");
    view.iconPath = Uri.joinPath(root, "media", "sage.svg");
    webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    webview.html = page(webview.asWebviewUri(dist).toString(), webview.cspSource);
    webview.onDidReceiveMessage(async (message: FromPanel) => {
      const worked = await attempt(() => this.#obey(message));
      if (!worked && "text" in message) this.#post({ type: "refused", text: message.text });
    });
  }

  draw(batch: Batch): void {
    this.#cursor = batch.cursor;
    this.#post({ type: "batch", batch });
  }

  /** Show the agent's present state, or close if it has been removed. */
  update(): void {
    const agent = this.server.agent(this.name);
    if (agent) this.#post({ type: "agent", agent });
    else if (this.server.running) this.view.dispose();
  }

  async follow(): Promise<void> {
    if (!this.#listening || !this.server.agent(this.name)) return;
    const from = { cursor: this.#cursor, limit: this.#limit };
    await this.server.call("subscribe", { agent: this.name, format: "pieces", ...from });
  }

  async #obey(message: FromPanel): Promise<unknown> {
    const agent = this.name;
    switch (message.type) {
      case "ready":
      case "earlier":
        this.#limit = message.type === "ready" ? FIRST_PAGE : this.#limit * 4;
        this.#cursor = undefined;
        this.#listening = true;
        this.update();
        return this.follow();
      case "send":
        return this.server.call("send", { agent, text: message.text });
      case "steer": {
        const steer = { agent, text: message.text, once: true };
        if ((await this.server.call("steer", steer)).delivered === "next") {
          this.#post({ type: "hint", text: `${agent} will read this at its next turn.` });
        }
        return;
      }
      case "approve": {
        const { request, allow, always } = message;
        return this.server.call("approve", { request, allow, always });
      }
      case "open":
        return this.#openFile(message.path);
      case "action":
        if (!ACTIONS.includes(message.action)) return;
        return commands.executeCommand(`sage.ui.${message.action}`, agent);
    }
  }

  /** Open `path`, `path:line` or `path#Lline`, as the agent means it. */
  async #openFile(mention: string): Promise<void> {
    const [, path = "", line] = /^(.*?)(?:(?::|#L)(\d+)[-:L\d]*)?$/s.exec(mention)!;
    const file = resolve(this.server.agent(this.name)?.workdir ?? "/", path);
    if (!existsSync(file)) throw new Error(`There is no file ${file}.`);
    const row = Math.max(Number(line ?? 0) - 1, 0);
    await commands.executeCommand("vscode.open", Uri.file(file), {
      viewColumn: this.view.viewColumn === ViewColumn.One ? ViewColumn.Beside : ViewColumn.One,
      selection: line ? new Range(row, 0, row, 0) : undefined,
    });
  }

  #post(message: ToPanel): void {
    void this.view.webview.postMessage(message);
  }
}

/** The policy lets in our own script, styles and font, and nothing else: not even an image. */
function page(dist: string, own: string): string {
  const nonce = randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${own}; font-src ${own}; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8">
        <meta http-equiv="Content-Security-Policy" content="${policy}">
        <link rel="stylesheet" href="${dist}/main.css">
      </head>
      <body><script nonce="${nonce}" src="${dist}/main.js"></script></body>
    </html>`;
}
