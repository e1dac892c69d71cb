/** Answering a request from outside its panel. */

import type { Answer } from "./messages";
import type { Panels } from "./panels";
import { ask, confirm, inert, inform, pick } from "./prompts";
import type { Request } from "./protocol";
import type { Server } from "./server";

/** Whether its one line says all. Any other request is read, and answered, on its card. */
export function isPlain({ kind, diff, warning }: Request): boolean {
  return !diff && !warning && kind !== "question" && kind !== "plan";
}

export async function answer(server: Server, panels: Panels, clicked?: Pick<Request, "id">) {
  await server.ready();
  const open = server.agents.flatMap(({ name, requests }) =>
    requests
      .filter(({ id }) => !clicked || id === clicked.id)
      .map((request) => ({ label: name, description: inert(request.command), request })),
  );
  if (!open[0]) return inform("No request is waiting.");
  const { label, request } = open.length > 1 ? await pick("Answer a request", open) : open[0];
  if (!isPlain(request)) return panels.show(label);
  await server.call("approve", { ...(await verdict(label, request)), request: request.id });
}

async function verdict(agent: string, { command, rule }: Request): Promise<Answer> {
  const saves = rule ? `\n\nAlways Allow saves “${rule}” for this project.` : "";
  const buttons = ["Allow", ...(rule ? ["Always Allow"] : []), "Deny", "Deny and Say Why…"];
  const choice = await confirm(`${agent} asks for approval`, command + saves, ...buttons);
  if (choice !== "Deny and Say Why…") {
    return { allow: choice !== "Deny", always: choice === "Always Allow" };
  }
  return { allow: false, reason: await ask(`Deny ${agent}`, "Why not, or what to do instead") };
}
