/** What goes with a task that is sent from a file. */

import { basename } from "node:path";
import { DiagnosticSeverity, languages, type Uri, window, workspace } from "vscode";
import type { Attachment } from "./protocol";

/** The selection if there is one, else the file: with its text if unsaved, and its problems. */
export function attach(uri: Uri): Attachment {
  const document = workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  const editor = window.activeTextEditor;
  const attachment: Attachment = { path: uri.fsPath };
  if (editor && editor.document === document && !editor.selection.isEmpty) {
    const { start, end } = editor.selection;
    attachment.lines = [start.line + 1, end.character ? end.line + 1 : end.line];
    attachment.text = document.getText(editor.selection);
  } else if (document?.isDirty) {
    attachment.text = document.getText();
  }
  const [first, last] = attachment.lines ?? [1, Infinity];
  attachment.diagnostics = languages
    .getDiagnostics(uri)
    .filter(({ range }) => range.end.line + 1 >= first && range.start.line + 1 <= last)
    .map(({ range, severity, message }) => ({
      line: range.start.line + 1,
      severity: DiagnosticSeverity[severity].toLowerCase(),
      message,
    }));
  return attachment;
}

export function describe({ path, lines }: Attachment): string {
  return basename(path) + (lines ? `:${[...new Set(lines)].join("-")}` : "");
}
