/** One agent's changes while they are open for review, and which of them have been on screen. */

import { dirname, join } from "node:path";
import { type Disposable, RelativePattern, type Uri, workspace } from "vscode";
import type { Results } from "../protocol";
import type { Server } from "../server";
import { row } from "./sides";

/** Milliseconds for a burst of writes to end. */
const SETTLING = 300;

export class Review implements Disposable {
  diff: Results["diff"] | undefined;
  /** The path of each file on screen, by the address of its right side. */
  #shown = new Map<string, string>();
  /** The hunks that were there when it was drawn, and those that the person has written since. */
  #seen = new Set<string>();
  readonly #edited = new Map<string, () => boolean>();
  #watchers: Disposable[] = [];
  #standing = "";
  #timer: NodeJS.Timeout | undefined;
  #reads: Promise<unknown> = Promise.resolve();

  constructor(
    readonly agent: string,
    private readonly server: Server,
    private readonly onRead: () => void,
  ) {}

  pathOf(uri: Uri): string | undefined {
    return this.#shown.get(uri.toString());
  }

  /** Whether there are changes that the person has not been shown. */
  get hasNews(): boolean {
    return !!this.diff?.hunks.some(({ id }) => !this.#seen.has(id));
  }

  /** Whether the files that have changes are the files on screen. */
  get hasSameFiles(): boolean {
    const paths = this.diff?.files.map(({ path }) => path);
    return String(paths) === String([...this.#shown.values()]);
  }

  /** Note that the person is typing in a file. What they save there is no news to them. */
  noteEdit(uri: Uri, isUnsaved: () => boolean): void {
    const path = this.pathOf(uri);
    if (path) this.#edited.set(path, isUnsaved);
  }

  /** Reads take turns, so that an older answer never replaces a newer one. */
  read(): Promise<Results["diff"]> {
    const reading = this.#reads.then(async () => {
      const saved = [...this.#edited].flatMap(([path, isUnsaved]) => (isUnsaved() ? [] : path));
      const diff = await this.server.call("diff", {
        agent: this.agent,
        all: true,
        stat: true,
        hunks: true,
      });
      for (const { id, path } of diff.hunks) if (saved.includes(path)) this.#seen.add(id);
      for (const path of saved) if (!this.#edited.get(path)?.()) this.#edited.delete(path);
      this.diff = diff;
      this.onRead();
      return diff;
    });
    this.#reads = reading.catch((error: Error) => this.server.log.warn(error.message));
    return reading;
  }

  /** Read again if a task has ended, or a comment or a decision was made at any door. */
  keepUp(): void {
    const { review, last, unmerged } = this.server.agent(this.agent) ?? {};
    const standing = JSON.stringify([review, last, unmerged]);
    if (standing !== this.#standing) this.readSoon();
    this.#standing = standing;
  }

  /** With nobody waiting for the answer, a failure goes only to the log. */
  readSoon(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.read().catch(() => {}), SETTLING);
  }

  /** The rows that show the changes as last read, which count as seen from then on. */
  draw({ root, files, hunks }: Results["diff"]) {
    const edition = String(Date.now());
    const rows = files.map((file) => row({ agent: this.agent, all: true }, root, file, edition));
    this.#shown = new Map(rows.map(([, , right], index) => [right.toString(), files[index]!.path]));
    this.#seen = new Set(hunks.map(({ id }) => id));
    this.#watch(new Set(files.map(({ path }) => dirname(join(root, path)))));
    return rows;
  }

  dispose(): void {
    clearTimeout(this.#timer);
    this.#watch(new Set());
  }

  /** This also has VS Code reload the files of a worktree, which is outside the workspace. */
  #watch(folders: Set<string>): void {
    const soon = () => this.readSoon();
    this.#watchers.forEach((watcher) => void watcher.dispose());
    this.#watchers = [...folders].map((folder) => {
      const watcher = workspace.createFileSystemWatcher(new RelativePattern(folder, "*"));
      for (const on of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) on(soon);
      return watcher;
    });
  }
}
