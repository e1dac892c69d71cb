/** What the extension and a panel say to each other. */

import type { Agent, Batch, SlashCommand } from "./protocol";

/** The commands that a panel's buttons may run on its agent. */
export const ACTIONS = [
  "cancel",
  "retry",
  "clearSteers",
  "diff",
  "merge",
  "rewind",
  "fork",
  "setModel",
  "setEffort",
  "setPermissions",
] as const;
export type Action = (typeof ACTIONS)[number];

export interface PastedImage {
  type: string;
  bytes: Uint8Array<ArrayBuffer>;
}

/** A message as it is being written. */
export interface Draft {
  text: string;
  images: PastedImage[];
  plan: boolean;
}

/** The arguments of `approve`, but for the request. */
export interface Answer {
  allow: boolean;
  always?: boolean;
  reason?: string;
  answer?: string[];
}

export interface Queued {
  id: string;
  text: string;
}

export type ToPanel =
  | { type: "agent"; agent: Agent }
  | { type: "batch"; batch: Batch }
  | { type: "queue"; tasks: Queued[] }
  | { type: "commands"; commands: SlashCommand[] }
  | { type: "restore"; draft: Draft }
  | { type: "hint"; text: string };

export type FromPanel =
  | { type: "ready" | "earlier" | "commands" }
  | { type: "draft"; change: Partial<Draft> }
  | { type: "send" | "steer"; draft: Draft }
  | { type: "approve"; request: string; answer: Answer }
  | { type: "cancel"; task: string }
  | { type: "open"; path: string }
  | { type: "action"; action: Action };
