/** Keep and Discard, over each hunk of an open review. */

import { join } from "node:path";
import {
  CodeLens,
  commands,
  Disposable,
  EventEmitter,
  languages,
  Range,
  type TextDocument,
  workspace,
} from "vscode";
import { attempt, warn } from "../prompts";
import type { Hunk } from "../protocol";
import type { Server } from "../server";
import { saveFirst } from "../unsaved";
import type { Reviews } from "./reviews";
import { SCHEME } from "./sides";

interface Choice {
  agent: string;
  root: string;
  path: string;
  /** A hunk's id, or a file's path. */
  only: string;
  /** For a file, the id of the diff that was drawn. A hunk's own id changes with its lines. */
  expect?: string;
}

export function offerHunks(server: Server, reviews: Reviews): Disposable {
  const changed = new EventEmitter<void>();

  function provideCodeLenses(document: TextDocument): CodeLens[] {
    const review = reviews.showing(document.uri);
    if (!review?.diff) return [];
    const { agent, diff } = review;
    const path = review.pathOf(document.uri)!;
    const hunks = diff.hunks.filter((hunk) => hunk.path === path);
    const status = diff.files.find((file) => file.path === path)?.status;
    return hunks.flatMap((hunk, index) => {
      const line = Math.min(firstChange(hunk), document.lineCount - 1);
      const lens = (title: string, command: string, argument: unknown) =>
        new CodeLens(new Range(line, 0, line, 0), {
          title,
          command: `sage.ui.${command}`,
          arguments: [argument],
        });
      if (document.isDirty)
        return [lens("$(save) Save to keep or discard", "saveFile", document.uri)];
      const choice: Choice = { agent, root: diff.root, path, only: hunk.id };
      const whole = { ...choice, only: path, expect: diff.id };
      const what =
        status === "deleted" ? " the deletion" : isLines(hunk) ? "" : " the file's change";
      const first = !index && hunks.length > 1;
      return [
        lens(`$(check) Keep${what}`, "keep", choice),
        lens(`$(discard) Discard${what}`, "discard", choice),
        ...(first
          ? [lens("Keep File", "keep", whole), lens("Discard File", "discard", whole)]
          : []),
      ];
    });
  }

  async function keep({ agent, only, expect }: Choice) {
    const { conflicts, warnings } = await server.call("merge", { agent, only: [only], expect });
    warnings.forEach(warn);
    if (conflicts.length)
      throw new Error(
        `That conflicts with your own ${conflicts.join(", ")}. “Merge Changes” can have ${agent} resolve it.`,
      );
  }

  function discard({ agent, only, expect }: Choice) {
    return server.call("discard", { agent, all: true, only: [only], expect });
  }

  const decide = (act: (choice: Choice) => Promise<unknown>) => async (choice: Choice) => {
    const { agent, root, path } = choice;
    await attempt(async () => {
      await saveFirst(join(root, path), join(server.agent(agent)?.project ?? root, path));
      await act(choice);
    });
    await attempt(() => reviews.update(agent));
  };

  return Disposable.from(
    reviews.onChange(() => changed.fire()),
    workspace.onDidSaveTextDocument(({ uri }) => reviews.showing(uri)?.readSoon()),
    languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: SCHEME }], {
      onDidChangeCodeLenses: changed.event,
      provideCodeLenses,
    }),
    commands.registerCommand("sage.ui.keep", decide(keep)),
    commands.registerCommand("sage.ui.discard", decide(discard)),
    commands.registerCommand("sage.ui.saveFile", workspace.save),
  );
}

/** A hunk may instead be a new name, a new mode or the bytes of a binary file. */
function isLines({ patch }: Hunk): boolean {
  return patch.startsWith("@@");
}

/** The row, from 0, at which a hunk's context ends. */
function firstChange(hunk: Hunk): number {
  const rows = isLines(hunk) ? hunk.patch.split("\n").slice(1) : [];
  return Math.max(
    hunk.start -
      1 +
      Math.max(
        rows.findIndex((row) => /^[-+]/.test(row)),
        0,
      ),
    0,
  );
}
