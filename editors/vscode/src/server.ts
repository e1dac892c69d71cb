/** The connection to sage-lsp, which does all the work. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { commands, type Disposable, type Event, EventEmitter, window, workspace } from "vscode";
import {
  LanguageClient,
  type LanguageClientOptions,
  RevealOutputChannelOn,
  State,
} from "vscode-languageclient/node";
import { attempt } from "./prompts";
import type { Agent, Batch, Results } from "./protocol";

const ABSENT = {
  untrusted: "sage starts only in a workspace that you trust; run “Manage Workspace Trust”",
  missing:
    "sage-lsp was not found; run `pipx install .` in a clone of sage, or set sage.serverPath",
  stopped: "sage-lsp has stopped; “Sage: Show the Log” says why",
};

type Stage = "starting" | "running" | keyof typeof ABSENT;

const OPTIONS: LanguageClientOptions = {
  documentSelector: [{ scheme: "file" }],
  initializationOptions: { approvals: false, progress: false, documents: false },
  revealOutputChannelOn: RevealOutputChannelOn.Never,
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
  #stage: Stage = "starting";
  #restarts = Promise.resolve();

  /** Whether the server is up, and `agents` has come from it. */
  get running(): boolean {
    return this.#stage === "running";
  }

  agent(name: string): Agent | undefined {
    return this.agents.find((each) => each.name === name);
  }

  /** Start the server afresh. Restarts take turns, so there is never a second server. */
  restart(): Promise<void> {
    return (this.#restarts = this.#restarts.then(() => this.stop()).then(() => this.#start()));
  }

  async stop(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    await client?.dispose().catch((error: Error) => this.log.warn(error.message));
  }

  /** Wait for the server, or fail with the reason that there is none. */
  async ready(): Promise<LanguageClient> {
    await this.#restarts;
    while (this.#stage === "starting") await next(this.onAgents);
    if (this.#stage !== "running") throw new Error(ABSENT[this.#stage]);
    return this.#client!;
  }

  async call<Verb extends string>(verb: Verb, argument: object = {}): Promise<Results[Verb]> {
    return execute(await this.ready(), verb, argument);
  }

  /** Run what a lens or a code action offers. A merge has an outcome to show, and to act on. */
  #accept(command: string, [argument]: { agent?: string }[]): Thenable<unknown> {
    return command === "sage.merge"
      ? commands.executeCommand("sage.ui.merge", argument?.agent)
      : attempt(() => this.call(command.replace("sage.", ""), argument));
  }

  async #start(): Promise<void> {
    if (!workspace.isTrusted) return this.#become("untrusted");
    const command = (this.program = locate());
    if (!command) return this.#become("missing");
    this.log.info(`Starting ${command}`);
    const middleware = { executeCommand: this.#accept.bind(this) };
    const options = { ...OPTIONS, middleware, outputChannel: this.log };
    const client = (this.#client = new LanguageClient("sage", "Sage", { command }, options));
    client.onNotification("sage/agents", ({ agents }: { agents: Agent[] }) => {
      this.agents = agents;
      if (this.running) return this.#changed.fire();
      this.#become("running");
      this.#connected.fire();
    });
    client.onNotification("sage/events", (batch: Batch) => this.#batches.fire(batch));
    client.onNotification("sage/open", (what: { agent: string }) => this.#opens.fire(what));
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Starting) return this.#become("starting");
      if (newState !== State.Running) return this.#become("stopped");
      execute(client, "subscribe", {}).catch(() => this.#become("stopped"));
    });
    await client.start().catch(() => this.#become("stopped")); // the client has told the user
  }

  #become(stage: Stage): void {
    this.#stage = stage;
    void commands.executeCommand("setContext", "sage.server", stage);
    if (!this.running) this.agents = [];
    this.#changed.fire();
  }
}

function execute<T>(client: LanguageClient, verb: string, argument: object): Promise<T> {
  const request = { command: `sage.${verb}`, arguments: [argument] };
  return client.sendRequest("workspace/executeCommand", request);
}

async function next(event: Event<void>): Promise<void> {
  let listener: Disposable | undefined;
  await new Promise((resolve) => (listener = event(resolve)));
  listener?.dispose();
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
