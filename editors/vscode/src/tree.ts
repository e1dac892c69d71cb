/** The tree of agents, with each one's open requests and children under it, and then the flows. */

import {
  type Disposable,
  EventEmitter,
  ThemeColor,
  ThemeIcon,
  type TreeItem,
  TreeItemCollapsibleState,
  window,
} from "vscode";
import { FlowRow, StepRow } from "./flows";
import { count } from "./prompts";
import type { Agent, Request, StepView } from "./protocol";
import { isPlain } from "./requests";
import type { Server } from "./server";
import { canRetry, doing, look, makeUp, standing } from "./standing";

type Row = Agent | Request | FlowRow | StepRow;

const ICONS: Record<string, string> = {
  command: "terminal",
  edit: "diff",
  question: "question",
  plan: "checklist",
};

export function showTree(server: Server): Disposable {
  const stepOf = ({ flow }: Agent) =>
    server.flows
      .find(({ name }) => name === flow?.name)
      ?.steps.find(({ name }) => name === flow?.step);
  const inFlow = ({ flow }: Agent) => server.flows.some(({ name }) => name === flow?.name);
  const below = (agent: Agent): Row[] => [
    ...agent.requests,
    ...server.agents.filter((each) => each.parent === agent.name && !inFlow(each)),
  ];
  const roots = (): Row[] => [
    ...server.agents.filter((each) => !inFlow(each) && !(each.parent && server.agent(each.parent))),
    ...server.flows.map((flow) => new FlowRow(flow)),
  ];
  const changed = new EventEmitter<void>();
  server.onAgents(() => changed.fire());
  server.onOverview(() => changed.fire());
  const view = window.createTreeView<Row>("sage.agents", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren(row) {
        if (row instanceof FlowRow) return row.below(server.agents);
        return !row ? roots() : "name" in row ? below(row) : [];
      },
      getTreeItem(row) {
        if (row instanceof FlowRow || row instanceof StepRow) return row.item();
        return "name" in row ? agentRow(row, below(row), stepOf(row)) : requestRow(row);
      },
    },
  });
  server.onAgents(() => {
    const requests = server.agents.flatMap((agent) => agent.requests);
    view.badge = { value: requests.length, tooltip: `${count(requests, "request")} to answer` };
  });
  return view;
}

function agentRow(agent: Agent, below: Row[], step?: StepView): TreeItem {
  const isOver = step && !agent.task && ["landed", "failed"].includes(step.status);
  const { icon, colour } = look(isOver ? step.status : standing(agent));
  const description = isOver ? step.status : doing(agent);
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
  if (isOver) about.push(step.reason);
  about.push(...agent.background.map((command) => `Left running: ${command}`));
  return {
    id: `${agent.name} ${!!below.length}`, // under one id, a leaf that gains a child stays folded
    label: agent.name,
    description,
    tooltip: about.filter(Boolean).join("\n"),
    iconPath: new ThemeIcon(icon, new ThemeColor(colour)),
    collapsibleState: TreeItemCollapsibleState[below.length ? "Expanded" : "None"],
    contextValue: Object.entries(traits)
      .flatMap(([trait, holds]) => (holds ? trait : []))
      .join(" "),
    command: { command: "sage.ui.open", title: "Show", arguments: [agent.name] },
    accessibilityInformation: { label: `${agent.name}, ${description}` },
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
