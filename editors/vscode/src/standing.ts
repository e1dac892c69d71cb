/** How an agent stands, in the words and icons that the tree, the pickers and a panel share. */

import type { Agent, Held } from "./protocol";

const LOOKS = {
  running: { icon: "loading~spin", colour: "progressBar.background" },
  waiting: { icon: "bell-dot", colour: "notificationsWarningIcon.foreground" },
  done: { icon: "pass", colour: "testing.iconPassed" },
  landed: { icon: "git-commit", colour: "testing.iconPassed" },
  held: { icon: "watch", colour: "notificationsWarningIcon.foreground" },
  skipped: { icon: "debug-step-over", colour: "descriptionForeground" },
  failed: { icon: "error", colour: "errorForeground" },
  interrupted: { icon: "warning", colour: "notificationsWarningIcon.foreground" },
  cancelled: { icon: "circle-slash", colour: "descriptionForeground" },
  stopped: { icon: "debug-pause", colour: "descriptionForeground" },
  idle: { icon: "circle-large-outline", colour: "descriptionForeground" },
};

/** Its state or, if it is idle, how its last task ended. */
export function standing(agent: Agent): string {
  if (agent.error) return "failed";
  if (agent.held) return "held";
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
  const held = agent.held && heldFor(agent.held);
  return (agent.error ?? now ?? held ?? standing(agent)) + queue + work;
}

export function heldFor({ reason, until }: Held): string {
  return until ? `${reason}, until ${clock(until)}` : reason;
}

/** The local time, with the day if it is more than half a day away. */
export function clock(moment: number): string {
  const weekday = Math.abs(moment - Date.now() / 1000) > 12 * 3600 ? "short" : undefined;
  const parts = { weekday, hour: "numeric", minute: "2-digit" } as const;
  return new Date(moment * 1000).toLocaleString(undefined, parts);
}

/** What runs it, and where. */
export function makeUp(agent: Agent): string {
  return [agent.runtime, agent.model, agent.worktree && "worktree"].filter(Boolean).join(" · ");
}

export function canRetry(agent: Agent): boolean {
  return !agent.task && !!agent.last && agent.last.status !== "done";
}
