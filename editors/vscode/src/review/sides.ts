/** The two sides of each file in VS Code's multi-file diff. */

import { join } from "node:path";
import { type Disposable, EventEmitter, Uri, workspace } from "vscode";
import type { ChangedFile } from "../protocol";
import type { Server } from "../server";

export const SCHEME = "sage-diff";

/** The arguments of `diff` that say whose changes, and which. */
export type Scope = { agent: string } & ({ all: true } | { turn: number } | { since_review: true });

interface Query {
  scope: Scope;
  path: string;
  side: "before" | "after";
}

export class Sides implements Disposable {
  readonly #changed = new EventEmitter<Uri>();
  readonly #provider: Disposable;

  constructor(server: Server) {
    this.#provider = workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: this.#changed.event,
      async provideTextDocumentContent(uri) {
        const { scope, path, side } = JSON.parse(uri.query) as Query;
        const file = await server.call("diff", { ...scope, path, stat: true });
        return file[side] ?? `(not text, ${side})`;
      },
    });
  }

  /** Read again the server's sides of these files. */
  reload(agent: string, paths: string[]): void {
    for (const { uri } of workspace.textDocuments.filter(({ uri }) => uri.scheme === SCHEME)) {
      const { scope, path } = JSON.parse(uri.query) as Query;
      if (scope.agent === agent && "all" in scope && paths.includes(path)) this.#changed.fire(uri);
    }
  }

  dispose(): void {
    this.#provider.dispose();
  }
}

/**
 * A row for `vscode.changes`. Its right side is the agent's own file, which can be edited, where
 * that can be shown. A new `edition` keeps VS Code from reusing the texts of an earlier diff.
 */
export function row(scope: Scope, root: string, file: ChangedFile, edition: string) {
  const { path, old_path, status, binary } = file;
  const served = (name: string, side: Query["side"]) => {
    const query = JSON.stringify({ scope, path, side } satisfies Query);
    return Uri.file(join(root, name)).with({ scheme: SCHEME, query, fragment: edition });
  };
  const own = Uri.file(join(root, path));
  const editable = "all" in scope && status !== "deleted" && !binary;
  const before = status === "added" ? null : served(old_path, "before");
  return [own, before, editable ? own : served(path, "after")] as const;
}
