/**
 * The commands of the palette and the menus. Each is `sage.ui.NAME`, since `sage.NAME` is the
 * server's own. A menu passes what was clicked; from the palette, the command has to ask.
 */

import { commands, type Disposable, Uri, window } from "vscode";
import { attach, describe } from "./attachment";
import { create } from "./create";
import type { Panels } from "./panels";
import { ask, attempt, confirm, inert, inform, pick } from "./prompts";
import type { Agent, Request } from "./protocol";
import { diff, merge } from "./review";
import type { Server } from "./server";
import { canRetry, doing, look, makeUp, standing } from "./standing";
import { fork, rewind } from "./timeline";

type Target = string | Agent | Uri | undefined;

export function registerCommands(server: Server, panels: Panels): Disposable[] {
  /** A command on one agent: the one clicked, else the one in front, else one that is picked. */
  const on =
    (title: string, act: (agent: Agent) => unknown, fits: (agent: Agent) => unknown = () => true) =>
    async (target: Target) => {
      await server.ready();
      const named = nameOf(target);
      const agents = server.agents.filter((each) => fits(each) && (!named || each.name === named));
      if (!agents.length) return inform(`There is nothing to ${title.toLowerCase()}.`);
      const obvious = agents.find(({ name }) => name === (named ?? panels.active));
      return act(obvious ?? (await pick(title, agents.map(choice))).agent);
    };

  async function send(target: Target) {
    await server.ready();
    const file = target instanceof Uri ? target : target ? undefined : fileInFront();
    const attachments = file ? [attach(file)] : [];
    const title = inert(["Send", ...attachments.map(describe), "to"].join(" "));
    const choices = [...server.agents.map(choice), { label: "$(add) New agent…", agent: null }];
    const agent =
      nameOf(target) ?? (await pick(title, choices)).agent?.name ?? (await create(server, file));
    const text = await ask(`${title} ${agent}`, "What should it do?");
    await server.call("send", { agent, text, attachments });
    panels.show(agent, { preserveFocus: true });
  }

  async function steer({ name: agent, task }: Agent, restart: boolean) {
    const scope = task ? "for this task" : "for all its tasks, until cleared";
    const text = await ask(`Steer ${agent}`, `A correction, ${scope}`);
    const { delivered } = await server.call("steer", { agent, text, restart, once: !!task });
    if (delivered === "next") inform(`${agent} will read this at its next turn.`);
  }

  async function answer(clicked?: Pick<Request, "id">) {
    await server.ready();
    const open = server.agents.flatMap(({ name, requests }) =>
      requests
        .filter(({ id }) => !clicked || id === clicked.id)
        .map((request) => ({ label: name, description: inert(request.command), request })),
    );
    if (!open[0]) return inform("No request is waiting.");
    const { label, request } = open.length > 1 ? await pick("Answer a request", open) : open[0];
    const buttons = ["Allow", ...(request.always ? ["Always Allow"] : []), "Deny"];
    const verdict = await confirm(`${label} asks for approval`, request.command, ...buttons);
    const [allow, always] = [verdict !== "Deny", verdict === "Always Allow"];
    await server.call("approve", { request: request.id, allow, always });
  }

  async function remove({ name: agent, worktree }: Agent) {
    const loss = "Its history is deleted. Your own files are left alone.";
    const buttons = worktree ? ["Remove", "Remove with Unmerged Work"] : ["Remove"];
    const force = (await confirm(`Remove ${agent}?`, loss, ...buttons)) !== "Remove";
    await server.call("remove", { agent, force });
  }

  const busy = (agent: Agent) => agent.task;
  const inWorktree = (agent: Agent) => agent.worktree;
  const table: Record<string, (target: never) => unknown> = {
    create: async () => panels.show(await create(server)),
    open: on("Show", ({ name }) => panels.show(name)),
    send,
    steer: on("Steer", (agent) => steer(agent, false)),
    restart: on("Restart", (agent) => steer(agent, true), busy),
    clearSteers: on("Clear", ({ name }) => server.call("steer", { agent: name, clear: true })),
    answer,
    allow: ({ id }: Request) => server.call("approve", { request: id, allow: true }),
    deny: ({ id }: Request) => server.call("approve", { request: id, allow: false }),
    cancel: on("Cancel", ({ task }) => server.call("cancel", { task }), busy),
    retry: on("Retry", ({ last }) => server.call("retry", { task: last?.id }), canRetry),
    start: on("Start", ({ name }) => server.call("start", { agent: name })),
    stop: on("Stop", ({ name }) => server.call("stop", { agent: name })),
    remove: on("Remove", remove),
    diff: on("Review", ({ name }) => diff(server, name)),
    merge: on("Merge", ({ name }) => merge(server, name), inWorktree),
    rewind: on("Rewind", ({ name }) => rewind(server, name)),
    fork: on("Fork", async (agent) => panels.show(await fork(server, agent))),
    reconnect: () => server.restart().then(() => server.ready()),
    log: () => server.log.show(),
  };
  return Object.entries(table).map(([name, run]) =>
    commands.registerCommand(`sage.ui.${name}`, (target: never) => attempt(() => run(target))),
  );
}

function nameOf(target: Target): string | undefined {
  return typeof target === "string" ? target : target instanceof Uri ? undefined : target?.name;
}

function fileInFront(): Uri | undefined {
  const uri = window.activeTextEditor?.document.uri;
  return uri && ["file", "untitled"].includes(uri.scheme) ? uri : undefined;
}

function choice(agent: Agent) {
  const label = `$(${look(standing(agent)).icon}) ${agent.name}`;
  return { label, description: inert(`${makeUp(agent)} · ${doing(agent)}`), agent };
}
