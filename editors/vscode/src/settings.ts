/** What an agent runs on, which can change in mid-conversation. */

import { ask, pick } from "./prompts";
import type { Agent, Level } from "./protocol";
import type { Server } from "./server";

export const LEVELS: { label: Level; description: string }[] = [
  { label: "read-only", description: "changes nothing" },
  { label: "ask", description: "asks before each edit and command" },
  { label: "edit", description: "edits its folder freely, and asks before commands" },
  { label: "sandbox", description: "runs commands unasked, confined to its folder" },
  { label: "full", description: "never asks" },
];
const EFFORTS = ["low", "medium", "high"];

export async function setModel(server: Server, { name: agent, model }: Agent) {
  const chosen = await ask(`The model of ${agent}`, "Leave it empty for the default", model ?? "");
  await server.call("set", { agent, model: chosen.trim() });
}

export async function setEffort(server: Server, { name: agent, effort }: Agent) {
  const title = `The effort of ${agent}`;
  const { value } = await pick(title, [
    ...EFFORTS.map((value) => ({ label: value, value, ...marked(value === effort) })),
    { label: "default", value: "", ...marked(!effort) },
    { label: "Another…", value: undefined },
  ]);
  const chosen = value ?? (await ask(title, "As its runtime names it", effort ?? "")).trim();
  await server.call("set", { agent, effort: chosen });
}

export async function setPermissions(server: Server, { name: agent, permissions }: Agent) {
  const levels = LEVELS.map((each) => ({
    ...each,
    description: each.description + (each.label === permissions ? " (current)" : ""),
  }));
  const { label } = await pick(`The permissions of ${agent}`, levels);
  await server.call("set", { agent, permissions: label });
}

function marked(current: boolean) {
  return { description: current ? "(current)" : "" };
}
