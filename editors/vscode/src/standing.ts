/** How an agent stands, in the words and icons that the tree, the pickers and a panel share. */

import type { Agent } from "./protocol";

const LOOKS = {
  running: { icon: "loading~spin", colour: "progressBar.background" },
  waiting: { icon: "bell-dot", colour: "notificationsWarningIcon.foreground" },
  done: { icon: "pass", colour: "testing.iconPassed" },
  failed: { icon: "error", colour: "errorForeground" },
  interrupted: { icon: "warning", colour: "notificationsWarningIcon.foreground" },
  cancelled: { icon: "circle-slash", colour: "descriptionForeground" },
  stopped: { icon: "debug-pause", colour: "descriptionForeground" },
  idle: { icon: "circle-large-outline", colour: "descriptionForeground" },
};

/** Its state or, if it is idle, how its last task ended. */
export function standing(agent: Agent): string {
  if (agent.error) return "failed";
  return agent.state === "idle" ? (agent.last?.status ?? "idle") : agent.state;
}

export function look(word: string): { icon: string; colour: string } {
  return word in LOOKS ? LOOKS[word as keyof typeof LOOKS] : LOOKS.idle;
}

/** What it is doing, on one line. */
export function doing(agent: Agent): string {
  const now = agent.state === "running" ? agent.activity : null;
  const queue = agent.queued ? ` · ${agent.queued} queued` : "";
  const { files, added, removed } = agent.unmerged ?? {};
  const work = files && !agent.task ? ` · +${added} −${removed}` : "";
  return (agent.error ?? now ?? agent.held?.reason ?? standing(agent)) + queue + work;
}

/** What runs it, and where. */
export function makeUp(agent: Agent): string {
  return [agent.runtime, agent.model, agent.worktree && "worktree"].filter(Boolean).join(" · ");
}

export function canRetry(agent: Agent): boolean {
  return !agent.task && !!agent.last && agent.last.status !== "done";
}
