/** Going back to an earlier turn: as the same agent, or as a new one. */

import type { QuickPickItem } from "vscode";
import { pickRuntime } from "./create";
import { confirm, count, inert, inform, pick, slowly } from "./prompts";
import type { Agent, Results } from "./protocol";
import type { Server } from "./server";
import { saveFirst } from "./unsaved";

/** How many turns, and how many files, a question names. */
const MOST_LISTED = 12;
const SCOPES = [
  { label: "Memory only", description: "the files stay as they are", scope: {} },
  {
    label: "Memory and files",
    description: "takes back what those turns did",
    scope: { files: true },
  },
  {
    label: "Memory and the whole checkout",
    description: "your own changes since then go too",
    scope: { files: true, whole: true },
  },
];
const FATES: Record<string, string> = { added: "Brings back", deleted: "Deletes" };

/** Nothing changes until the person has seen what would. */
export async function rewind(server: Server, { name: agent, workdir }: Agent): Promise<void> {
  const title = `Rewind ${agent}`;
  const { saved, how } = await pick<QuickPickItem & { saved?: boolean; how: object }>(title, [
    ...(await points(server, agent)).map((point) => ({ ...point, how: { to: point.to } })),
    { label: "$(redo) Undo the last rewind", how: { undo: true } },
    { label: "$(discard) Redo the rewind that was undone", how: { redo: true } },
  ]);
  const { scope } = saved ? await pick(title, SCOPES) : { scope: {} };
  if (!("to" in how) || "files" in scope) await saveFirst(workdir);
  const chosen = { agent, ...how, ...scope };
  const plan = await slowly("Comparing", server.call("rewind", { ...chosen, dry_run: true }));
  if (plan.conflicts.length) {
    const files = plan.conflicts.join(", ");
    throw new Error(
      `Nothing was rewound, because you have since changed the same lines of ${files}.`,
    );
  }
  const button = "to" in how ? "Rewind" : "undo" in how ? "Undo" : "Redo";
  await confirm(`${title}?`, effects(plan), button);
  const force = plan.warnings.length > 0 || undefined;
  const outcome = await slowly("Rewinding", server.call("rewind", { ...chosen, force }));
  if (outcome.files.length) inform(`Restored ${count(outcome.files, "file")}.`);
}

function effects({ turns, changes, skipped, warnings }: Results["rewind"]): string {
  const parts = [
    warnings,
    turns.map(({ turn, text }) => `Forgets turn ${turn}: ${text}`),
    changes.map(({ path, status }) => `${FATES[status] ?? "Restores"} ${path}`),
    changes.length ? [] : ["No file changes."],
    skipped.map((path) => `Leaves out ${path}`),
  ];
  const listed = (lines: string[]) => {
    const more = lines.length - MOST_LISTED;
    return [...lines.slice(0, MOST_LISTED), ...(more > 0 ? [`and ${more} more`] : [])].join("\n");
  };
  return parts.map(listed).filter(Boolean).join("\n\n");
}

/** Returns the new agent's name. */
export async function fork(server: Server, { name: agent, runtime: own }: Agent): Promise<string> {
  const title = `Fork ${agent}`;
  const [earlier, offer] = await Promise.all([points(server, agent), server.call("runtimes", {})]);
  const now = { label: "From now", description: "with all that it remembers", to: undefined };
  const { to } = await pick(title, [now, ...earlier]);
  const runtime = await pickRuntime(`${title} onto a runtime`, offer, own);
  return (await slowly("Forking", server.call("fork", { agent, to, runtime }))).name;
}

/** The moments just before each turn, the latest first. */
async function points(server: Server, agent: string) {
  const { turns } = await server.call("history", { agent });
  return turns.toReversed().map(({ turn, text, checkpoint }) => ({
    label: `Before turn ${turn}`,
    description: inert(text),
    to: turn - 1,
    saved: !!checkpoint,
  }));
}
