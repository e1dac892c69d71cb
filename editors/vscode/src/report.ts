/** The report, as a picker: choosing a line takes its next step. */

import { commands, window } from "vscode";
import { inert, inform, pick } from "./prompts";
import type { Arguments, ReportItem } from "./protocol";
import { COMMANDS } from "./refusal";
import type { Server } from "./server";

const ICONS: Record<ReportItem["kind"], string> = {
  asks: "bell-dot",
  damaged: "error",
  failed: "error",
  unlanded: "git-merge",
  unanswered: "bell-slash",
  message: "mail",
  stopped: "debug-pause",
  ready: "diff-multiple",
  held: "watch",
  running: "play",
  done: "pass",
};

interface Step {
  title: string;
  take: () => unknown;
}

export async function showReport(server: Server): Promise<void> {
  const { items, summary } = await server.call("report", {});
  if (!items.length) return inform(summary || "Nothing has happened in the last day.");
  const lines = items.map((item) => {
    const step = stepFor(server, item);
    const label = `$(${ICONS[item.kind]}) ${inert(item.name)}`;
    return { label, description: inert(item.text), detail: step?.title, step };
  });
  const { step } = await pick(summary || "Report", lines);
  await step?.take();
}

function stepFor(server: Server, { agent, request, next }: ReportItem): Step | undefined {
  const run = ({ id, title }: { id: string; title: string }, target: unknown = agent): Step => ({
    title,
    take: () => commands.executeCommand(`sage.ui.${id}`, target),
  });
  if (request) return run(COMMANDS.approve!, request);
  switch (next?.verb) {
    case "retry":
      return {
        title: next.arguments.failed ? "Retry These Tasks" : "Retry Task",
        take: () => server.call("retry", next.arguments as Arguments["retry"]),
      };
    case "flow":
      return {
        title: "Resume the Flow",
        take: () => server.call("flow", { ...next.arguments, wait: false }),
      };
    case "inbox":
      return { title: "Read the Message", take: () => showMessages(server, agent) };
    default:
      return agent ? run(COMMANDS[next?.verb ?? "peek"] ?? COMMANDS.peek!) : undefined;
  }
}

async function showMessages(server: Server, sender: string | null): Promise<void> {
  const { messages } = await server.call("inbox", {});
  const texts = messages.filter(({ from }) => from === sender).map(({ payload }) => payload?.text);
  const detail = texts.filter((text) => typeof text === "string").join("\n\n");
  await window.showInformationMessage(`From ${sender}`, { modal: true, detail });
}
