/** Going back to an earlier turn: as the same agent, or as a new one. */

import { pickRuntime } from "./create";
import { count, inert, inform, pick, slowly } from "./prompts";
import type { Agent } from "./protocol";
import type { Server } from "./server";

export async function rewind(server: Server, agent: string): Promise<void> {
  const title = `Rewind ${agent}`;
  const undo = { label: "$(redo) Undo the last rewind", to: undefined, saved: false };
  const { to, saved } = await pick(title, [...(await points(server, agent)), undo]);
  const scopes = [
    { label: "Memory only", description: "the files stay as they are", files: false },
    { label: "Memory and files", description: "the files go back too", files: true },
  ];
  const how = to === undefined ? { undo: true } : { to };
  const files = saved && (await pick(title, scopes)).files;
  const outcome = await slowly("Rewinding", server.call("rewind", { agent, files, ...how }));
  if (outcome.files.length) inform(`Restored ${count(outcome.files, "file")}.`);
}

/** Returns the new agent's name. */
export async function fork(server: Server, { name: agent, runtime: own }: Agent): Promise<string> {
  const title = `Fork ${agent}`;
  const [earlier, offer] = await Promise.all([points(server, agent), server.call("runtimes")]);
  const now = { label: "From now", description: "with all that it remembers", to: undefined };
  const { to } = await pick(title, [now, ...earlier]);
  const runtime = await pickRuntime(`${title} onto a runtime`, offer, own);
  return (await slowly("Forking", server.call("fork", { agent, to, runtime }))).name;
}

/** The moments just before each turn, the latest first. */
async function points(server: Server, agent: string) {
  const { turns } = await server.call("history", { agent });
  return turns.toReversed().map(({ turn, text, checkpoint }) => ({
    label: `Before turn ${turn}`,
    description: inert(text),
    to: turn - 1,
    saved: !!checkpoint,
  }));
}
