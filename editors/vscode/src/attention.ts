/** What reaches a person who is busy elsewhere: the status bar and notices. Neither takes focus. */

import { commands, type Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import type { Panels } from "./panels";
import { inert } from "./prompts";
import type { Agent, Ending, Request } from "./protocol";
import type { Server } from "./server";
import { doing } from "./standing";

export function showStatus(server: Server): Disposable {
  const item = window.createStatusBarItem("sage.status", StatusBarAlignment.Left);
  item.name = "Sage";
  server.onAgents(() => {
    const busy = server.agents.filter((agent) => agent.task);
    const waiting = busy.filter((agent) => agent.state === "waiting").length;
    const running = busy.length - waiting;
    const parts = [
      running && `$(loading~spin) ${running} running`,
      waiting && `$(bell-dot) ${waiting} waiting`,
    ];
    item.text = parts.filter(Boolean).join("  ") || "$(hubot) Sage";
    item.tooltip = busy.map((agent) => `${agent.name}: ${doing(agent)}`).join("\n") || "Agents";
    item.backgroundColor = waiting ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    item.command = waiting ? "sage.ui.answer" : "sage.agents.focus";
    if (server.running) item.show();
    else item.hide();
  });
  return item;
}

/** Announce each new request, and each task that ends, unless the agent's panel is in view. */
export function showNotices(server: Server, panels: Panels): Disposable {
  const opened = Date.now() / 1000;
  const heard = new Map<string, number>();
  const asked = new Set<string>();
  return server.onAgents(() => {
    for (const agent of server.agents) {
      const { name, last } = agent;
      const unseen = !panels.isVisible(name);
      for (const request of agent.requests.filter(({ id }) => !asked.has(id))) {
        asked.add(request.id);
        if (unseen) void asks(agent, request);
      }
      if (last && last.finished_at > (heard.get(name) ?? opened)) {
        heard.set(name, last.finished_at);
        if (unseen && !agent.parent) void ended(agent, last);
      }
    }
  });
}

async function asks(agent: Agent, request: Request): Promise<void> {
  const fits = /^.{0,200}$/.test(request.command); // a notice would hide the rest
  const choice = await (fits
    ? window.showWarningMessage(inert(`${agent.name} asks: ${request.command}`), "Allow", "Deny")
    : window.showWarningMessage(`${agent.name} asks for approval.`, "Answer"));
  if (choice) await commands.executeCommand(`sage.ui.${choice.toLowerCase()}`, request);
}

async function ended({ name }: Agent, task: Ending): Promise<void> {
  if (task.status === "cancelled") return;
  const choice = await (task.status === "done"
    ? window.showInformationMessage(`${name} is done.`, "Show")
    : window.showErrorMessage(inert(`${name}: ${task.error ?? task.status}`), "Show"));
  if (choice) await commands.executeCommand("sage.ui.open", name);
}
