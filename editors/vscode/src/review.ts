/** An agent's changes in VS Code's own diff view, and merging them. */

import { join } from "node:path";
import { commands, type Disposable, Uri, window, workspace } from "vscode";
import { answered, count, inert, inform, pick, slowly } from "./prompts";
import type { Server } from "./server";

const SCHEME = "sage-before";

/** Serves the left side of a diff. The right side is the agent's own file, which can be edited. */
export function serveOriginals(server: Server): Disposable {
  return workspace.registerTextDocumentContentProvider(SCHEME, {
    async provideTextDocumentContent(uri) {
      const file = JSON.parse(uri.query) as object;
      return (await server.call("diff", { ...file, stat: true })).before ?? "(not text)";
    },
  });
}

export async function diff(server: Server, agent: string): Promise<void> {
  const { root, files } = await slowly("Comparing", server.call("diff", { agent, stat: true }));
  if (!files.length) return inform(`${agent} has no changes to review.`);
  const fragment = String(Date.now()); // or VS Code would reuse the texts of an earlier review
  const rows = files.map(({ path, old_path, status }) => {
    const query = JSON.stringify({ agent, path });
    const before = Uri.file(join(root, old_path)).with({ scheme: SCHEME, query, fragment });
    const now = Uri.file(join(root, path));
    return [now, status === "added" ? null : before, status === "deleted" ? null : now];
  });
  await commands.executeCommand("workbench.action.focusFirstEditorGroup");
  await commands.executeCommand("vscode.changes", `Changes by ${agent}`, rows);
}

export async function merge(server: Server, agent: string): Promise<void> {
  const { commit } = await pick(`Merge the changes of ${agent}`, [
    { label: "Merge", description: "and leave them uncommitted", commit: false },
    { label: "Merge and commit", description: "these changes and no others", commit: true },
  ]);
  const outcome = await slowly("Merging", server.call("merge", { agent, commit }));
  const left = outcome.skipped.length ? ` Left out: ${outcome.skipped.join(", ")}.` : "";
  switch (outcome.status) {
    case "merged":
      return inform(`Merged ${count(outcome.files, "file")} from ${agent}.${left}`);
    case "unchanged":
      return inform(`${agent} has nothing new to merge.${left}`);
    case "conflict": {
      const news = `Nothing was merged, because of conflicts in ${outcome.conflicts.join(", ")}.`;
      await answered(window.showWarningMessage(inert(news), `Have ${agent} Resolve Them`));
      await server.call("merge", { agent, commit, resolve: true });
      await commands.executeCommand("sage.ui.open", agent);
    }
  }
}
