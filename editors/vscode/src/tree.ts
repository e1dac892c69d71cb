/** The tree of agents, with each one's open requests and children under it. */

import {
  type Disposable,
  ThemeColor,
  ThemeIcon,
  type TreeItem,
  TreeItemCollapsibleState,
  window,
} from "vscode";
import { count } from "./prompts";
import type { Agent, Request } from "./protocol";
import { isPlain } from "./requests";
import type { Server } from "./server";
import { canRetry, doing, look, makeUp, standing } from "./standing";

type Row = Agent | Request;

const ICONS: Record<string, string> = {
  command: "terminal",
  edit: "diff",
  question: "question",
  plan: "checklist",
};

export function showTree(server: Server): Disposable {
  const below = (agent: Agent): Row[] => [
    ...agent.requests,
    ...server.agents.filter((each) => each.parent === agent.name),
  ];
  const roots = () => server.agents.filter(({ parent }) => !parent || !server.agent(parent));
  const view = window.createTreeView<Row>("sage.agents", {
    treeDataProvider: {
      onDidChangeTreeData: server.onAgents,
      getChildren: (row) => (!row ? roots() : "name" in row ? below(row) : []),
      getTreeItem: (row) => ("name" in row ? agentRow(row, below(row)) : requestRow(row)),
    },
  });
  server.onAgents(() => {
    const requests = server.agents.flatMap((agent) => agent.requests);
    view.badge = { value: requests.length, tooltip: `${count(requests, "request")} to answer` };
  });
  return view;
}

function agentRow(agent: Agent, below: Row[]): TreeItem {
  const { icon, colour } = look(standing(agent));
  const traits = {
    agent: true,
    busy: agent.task,
    free: !agent.task,
    stopped: agent.state === "stopped",
    active: agent.state !== "stopped",
    unfinished: canRetry(agent),
    steered: agent.steering,
    project: agent.project,
    worktree: agent.worktree,
  };
  const about = [makeUp(agent), agent.workdir, agent.task ? agent.text : agent.last?.error];
  about.push(...agent.background.map((command) => `Left running: ${command}`));
  return {
    id: `${agent.name} ${!!below.length}`, // under one id, a leaf that gains a child stays folded
    label: agent.name,
    description: doing(agent),
    tooltip: about.filter(Boolean).join("\n"),
    iconPath: new ThemeIcon(icon, new ThemeColor(colour)),
    collapsibleState: TreeItemCollapsibleState[below.length ? "Expanded" : "None"],
    contextValue: Object.entries(traits)
      .flatMap(([trait, holds]) => (holds ? trait : []))
      .join(" "),
    command: { command: "sage.ui.open", title: "Show", arguments: [agent.name] },
    accessibilityInformation: { label: `${agent.name}, ${doing(agent)}` },
  };
}

function requestRow(request: Request): TreeItem {
  return {
    id: `request ${request.id}`,
    label: request.command,
    tooltip: request.command,
    iconPath: new ThemeIcon(ICONS[request.kind] ?? "shield"),
    contextValue: isPlain(request) ? "request plain" : "request",
    command: { command: "sage.ui.answer", title: "Answer", arguments: [{ id: request.id }] },
    accessibilityInformation: { label: `Request, ${request.command}` },
  };
}
