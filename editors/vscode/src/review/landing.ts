/** The merge queue: several agents' work, each tested on top of those before it and committed. */

import { type QuickPickItem, QuickPickItemKind, window } from "vscode";
import { answered, count, inert, inform, pick, slowly, warn } from "../prompts";
import type { Agent, Arguments, Results } from "../protocol";
import type { Server } from "../server";
import { doing } from "../standing";
import { bothSides, saveFirst } from "../unsaved";
import { askVerify, reword } from "./merging";
import type { Reviews } from "./reviews";

const TITLE = "Land";

interface Line extends QuickPickItem {
  change?: () => Promise<unknown>;
}

export async function land(server: Server, reviews: Reviews, clicked?: string): Promise<void> {
  const chosen = await pickAgents(server, clicked);
  const agents = chosen.map(({ name }) => name);
  await saveFirst(...chosen.flatMap(bothSides));
  for (const agent of agents) await reviews.vouch(agent);
  const options = await fillIn(server, agents);
  const { entries } = await slowly("Landing", seeThrough(server, { agents, ...options }));
  for (const agent of agents) await reviews.update(agent);
  const told = entries.map(
    ({ agent, status, reason }) => `${agent}: ${status}${reason ? ` (${reason})` : ""}`,
  );
  const well = entries.every(({ status }) => status === "landed" || status === "unchanged");
  (well ? inform : warn)(told.join("; "));
  entries.flatMap(({ warnings }) => warnings).forEach(warn);
}

async function pickAgents(server: Server, clicked?: string): Promise<Agent[]> {
  await server.ready();
  const items = server.agents
    .filter(({ worktree }) => worktree)
    .map((agent) => ({
      label: agent.name,
      description: inert(doing(agent)),
      picked: agent.name === clicked,
      agent,
    }));
  if (!items.length) throw new Error("No agent has a worktree to land.");
  const question = {
    title: `${TITLE}: whose work?`,
    canPickMany: true,
    ignoreFocusOut: true,
  } as const;
  const picked = await answered(window.showQuickPick(items, question));
  return answered(Promise.resolve(picked.length ? picked.map(({ agent }) => agent) : undefined));
}

/** One picker, in which Enter lands with no test and each commit's own message. */
async function fillIn(server: Server, agents: string[]) {
  const planned: Record<string, string> = {};
  const messages: Record<string, string> = {};
  let verify = "";
  for (const agent of agents) {
    planned[agent] = (await server.call("merge", { agent, dry_run: true })).message ?? "";
  }
  const commit = (agent: string): Line => {
    const message = messages[agent] ?? planned[agent]!;
    return {
      label: `$(git-commit) ${agent}`,
      description: inert(message.split("\n")[0]!),
      async change() {
        const reworded = await reword(TITLE, message);
        if (reworded) messages[agent] = reworded;
      },
    };
  };
  for (;;) {
    const { change } = await pick<Line>(TITLE, [
      {
        label: `$(git-merge) Land ${count(agents, "agent")}`,
        description: "a conflict or a failure goes back to its agent",
      },
      {
        label: "$(beaker) Test first…",
        description: inert(verify),
        change: async () => (verify = await askVerify(TITLE)),
      },
      { label: "messages", kind: QuickPickItemKind.Separator },
      ...agents.map(commit),
    ]);
    if (!change) return { messages, verify: verify || undefined };
    await change();
  }
}

/** The call returns at each request for approval, which the person is told of as of any other. */
async function seeThrough(server: Server, queue: Arguments["land"]): Promise<Results["land"]> {
  let outcome = await server.call("land", queue);
  while (!outcome.finished) {
    outcome = await server.call("land", { agents: queue.agents, follow: true });
  }
  return outcome;
}
