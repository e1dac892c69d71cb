/** What reaches a person who is busy elsewhere: the status bar and notices. Neither takes focus. */

import {
  commands,
  type Disposable,
  ProgressLocation,
  StatusBarAlignment,
  ThemeColor,
  window,
} from "vscode";
import type { Panels } from "./panels";
import { inert } from "./prompts";
import type { Agent, LastTask, Request } from "./protocol";
import { isPlain } from "./requests";
import type { Server } from "./server";
import { doing } from "./standing";

const WANTS: Record<string, string> = {
  edit: "asks to make a change",
  question: "has a question",
  plan: "has a plan",
};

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
  /** For each request that waits, what withdraws its notice. */
  const asked = new Map<string, (() => void) | undefined>();
  return server.onAgents(() => {
    const answered = new Set(asked.keys());
    for (const agent of server.agents) {
      const { name, last } = agent;
      const unseen = !panels.isVisible(name);
      for (const request of agent.requests.filter(({ id }) => !answered.delete(id))) {
        asked.set(request.id, unseen ? asks(agent, request) : undefined);
      }
      if (last && last.finished_at > (heard.get(name) ?? opened)) {
        heard.set(name, last.finished_at);
        if (unseen && !agent.parent) void ended(agent, last);
      }
    }
    for (const id of answered) {
      asked.get(id)?.();
      asked.delete(id);
    }
  });
}

/**
 * Returns what withdraws the notice. VS Code lets an extension withdraw only a notice of progress,
 * which has no buttons, so the answers are links. They come last: to see them is to see all of it.
 */
function asks({ name }: Agent, request: Request): () => void {
  const argument = encodeURIComponent(JSON.stringify([{ id: request.id }]));
  const link = (title: string, command: string) =>
    `[${title}](command:sage.ui.${command}?${argument})`;
  const title =
    isPlain(request) && /^[^[\]\n]{0,200}$/.test(request.command)
      ? `${name} asks: ${request.command} — ${link("Allow", "allow")} · ${link("Deny", "deny")}`
      : `${name} ${WANTS[request.kind] ?? "asks for approval"} — ${link("Answer", "answer")}`;
  let withdraw!: () => void;
  const waiting = new Promise<void>((resolve) => (withdraw = resolve));
  void window.withProgress({ location: ProgressLocation.Notification, title }, (bar) => {
    bar.report({ increment: 100 }); // or it would move for as long as it waits
    return waiting;
  });
  return withdraw;
}

async function ended({ name }: Agent, task: LastTask): Promise<void> {
  if (task.status === "cancelled") return;
  const choice = await (task.status === "done"
    ? window.showInformationMessage(`${name} is done.`, "Show")
    : window.showErrorMessage(inert(`${name}: ${task.error ?? task.status}`), "Show"));
  if (choice) await commands.executeCommand("sage.ui.open", name);
}
