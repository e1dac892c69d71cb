/** sage reads and writes what is on disk, so unsaved edits come first. */

import { basename, sep } from "node:path";
import { type TextDocument, workspace } from "vscode";
import { confirm, count } from "./prompts";
import type { Agent } from "./protocol";

/** Have the person save what is unsaved at these files and folders, or else end the command. */
export async function saveFirst(...places: (string | null)[]): Promise<void> {
  const unsaved = workspace.textDocuments.filter(
    (document) => document.isDirty && places.some((place) => place && isAt(document, place)),
  );
  if (!unsaved.length) return;
  const names = unsaved.map(({ fileName }) => basename(fileName)).join(", ");
  const detail = `Your edits to ${names} are not on disk, where this would read and write.`;
  await confirm(`Save ${count(unsaved, "file")} first?`, detail, "Save and Continue");
  for (const document of unsaved) {
    if (!(await document.save())) throw new Error(`${document.fileName} could not be saved.`);
  }
}

/** The agent's files, and the checkout that its work goes to. */
export function bothSides({ workdir, project }: Agent): (string | null)[] {
  return [workdir, project];
}

function isAt({ uri }: TextDocument, place: string): boolean {
  return uri.scheme === "file" && (uri.fsPath + sep).startsWith(place + sep);
}
