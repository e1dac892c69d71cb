/** What sage-lsp says (see docs/lsp.md), and what the extension and a panel say to each other. */

export interface Request {
  id: string;
  tool: string;
  kind: string;
  command: string;
  always: boolean;
}

export interface Agent {
  name: string;
  parent: string | null;
  runtime: string | null;
  model: string | null;
  permissions: string | null;
  workdir: string | null;
  project: string | null;
  worktree: boolean;
  error: string | null;
  state: "idle" | "running" | "waiting" | "stopped";
  task: string | null;
  text: string | null;
  activity: string | null;
  queued: number;
  steering: string;
  requests: Request[];
  last: Ending | null;
}

export interface Ending {
  id: string;
  status: string;
  error: string | null;
  finished_at: number;
}

export interface Piece {
  kind: string;
  text: string;
  detail: string;
  id: string;
  status: string;
}

export interface Batch {
  agent: string;
  pieces: Piece[];
  cursor: string;
  reset: boolean;
  earlier: boolean;
}

export interface Attachment {
  path: string;
  lines?: [number, number];
  text?: string;
  diagnostics?: { line: number; severity: string; message: string }[];
}

export interface Change {
  path: string;
  old_path: string;
  status: "added" | "modified" | "deleted" | "renamed";
}

/** The commands whose results the extension reads. */
export interface Results {
  create: Agent;
  fork: Agent;
  steer: { delivered: "live" | "next" | "restart" };
  rewind: { files: string[] };
  diff: { root: string; files: Change[]; before?: string | null };
  merge: {
    status: "merged" | "unchanged" | "conflict";
    files: string[];
    conflicts: string[];
    skipped: string[];
  };
  history: {
    turns: { turn: number; text: string; status: string | null; checkpoint: string | null }[];
  };
  runtimes: {
    runtimes: { name: string; installed: boolean }[];
    default: string;
    repository: string | null;
  };
  [other: string]: unknown;
}

/** The commands that a panel's buttons may run on its agent. */
export const ACTIONS = [
  "cancel",
  "retry",
  "clearSteers",
  "diff",
  "merge",
  "rewind",
  "fork",
] as const;
export type Action = (typeof ACTIONS)[number];

export type ToPanel =
  | { type: "agent"; agent: Agent }
  | { type: "batch"; batch: Batch }
  | { type: "refused"; text: string }
  | { type: "hint"; text: string };

export type FromPanel =
  | { type: "ready" | "earlier" }
  | { type: "send" | "steer"; text: string }
  | { type: "approve"; request: string; allow: boolean; always?: boolean }
  | { type: "open"; path: string }
  | { type: "action"; action: Action };
