/** The connection to sage-lsp, which does all the work. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { commands, EventEmitter, window, workspace } from "vscode";
import {
  LanguageClient,
  type LanguageClientOptions,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import type { Agent, Batch, Results } from "./protocol";

const ABSENT = {
  untrusted: "sage starts only in a workspace that you trust; run “Manage Workspace Trust”",
  missing:
    "sage-lsp was not found; run `pipx install .` in a clone of sage, or set sage.serverPath",
  stopped: "sage-lsp has stopped; “Sage: Show the Log” says why",
};

const OPTIONS: LanguageClientOptions = {
  documentSelector: [{ scheme: "file" }],
  initializationOptions: { approvals: false, progress: false, documents: false },
  revealOutputChannelOn: RevealOutputChannelOn.Never,
  middleware: {
    // A lens drops its command's result, and a merge's has to be read: it may be a conflict.
    executeCommand: (command, given, next): unknown =>
      command === "sage.merge"
        ? commands.executeCommand("sage.ui.merge", (given[0] as { agent: string }).agent)
        : next(command, given),
  },
};

export class Server {
  agents: Agent[] = [];
  /** The path of sage-lsp, once it has been found in a trusted workspace. */
  program: string | undefined;
  readonly log = window.createOutputChannel("Sage", { log: true });

  readonly #changed = new EventEmitter<void>();
  readonly #connected = new EventEmitter<void>();
  readonly #batches = new EventEmitter<Batch>();
  readonly #opens = new EventEmitter<{ agent: string; diff?: boolean }>();
  readonly onAgents = this.#changed.event;
  /** Fires for each new server process, which has no subscriptions yet. */
  readonly onConnect = this.#connected.event;
  readonly onBatch = this.#batches.event;
  readonly onOpen = this.#opens.event;

  #client: LanguageClient | undefined;
  #state: "running" | keyof typeof ABSENT = "stopped";
  #starting = Promise.resolve();

  get running(): boolean {
    return this.#state === "running";
  }

  agent(name: string): Agent | undefined {
    return this.agents.find((each) => each.name === name);
  }

  /** Start the server afresh. Restarts take turns, so there is never a second server. */
  restart(): Promise<void> {
    return (this.#starting = this.#starting.then(() => this.stop()).then(() => this.#start()));
  }

  async stop(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.dispose().catch((error: Error) => this.log.warn(error.message));
  }

  /** Wait for the server, or fail with the reason that there is none. */
  async ready(): Promise<LanguageClient> {
    await this.#starting;
    if (this.#state !== "running") throw new Error(ABSENT[this.#state]);
    return this.#client!;
  }

  async call<Verb extends string>(verb: Verb, argument: object = {}): Promise<Results[Verb]> {
    const request = { command: `sage.${verb}`, arguments: [argument] };
    return (await this.ready()).sendRequest("workspace/executeCommand", request);
  }

  async #start(): Promise<void> {
    if (!workspace.isTrusted) return this.#become("untrusted");
    const command = (this.program = locate());
    if (!command) return this.#become("missing");
    this.log.info(`Starting ${command}`);
    const options = { ...OPTIONS, outputChannel: this.log };
    const client = (this.#client = new LanguageClient("sage", "Sage", { command }, options));
    client.onNotification("sage/agents", ({ agents }: { agents: Agent[] }) => {
      this.agents = agents;
      this.#changed.fire();
    });
    client.onNotification("sage/events", (batch: Batch) => this.#batches.fire(batch));
    client.onNotification("sage/open", (what: { agent: string }) => this.#opens.fire(what));
    client.onDidChangeState(({ newState }) => {
      this.#become(newState === State.Running ? "running" : "stopped");
      if (this.running) this.#connected.fire();
    });
    await client.start().catch(() => this.#become("stopped")); // the client has told the user
  }

  #become(state: "running" | keyof typeof ABSENT): void {
    this.#state = state;
    void commands.executeCommand("setContext", "sage.server", state);
    if (!this.running) {
      this.agents = [];
      this.#changed.fire();
    }
  }
}

/** An editor started from a dock may lack the folder that pipx and uv install into. */
function locate(): string | undefined {
  const chosen = workspace.getConfiguration("sage").get("serverPath", "").trim();
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local/bin")];
  const candidates = chosen
    ? [chosen.replace(/^~(?=\/)/, homedir())]
    : folders.map((folder) => join(folder, "sage-lsp"));
  return candidates.find(isProgram);
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return isAbsolute(path) && statSync(path).isFile();
  } catch {
    return false;
  }
}
