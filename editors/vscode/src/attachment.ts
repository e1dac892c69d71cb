/** What goes with a task: parts of a file, and pasted images. */

import { basename } from "node:path";
import { DiagnosticSeverity, languages, type Uri, window, workspace } from "vscode";
import type { PastedImage } from "./messages";

/** Each selection if there are any, else the file: with its text if unsaved, and its problems. */
export function attach(uri: Uri) {
  const document = workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
  const editor = window.activeTextEditor;
  const selections = editor && editor.document === document ? editor.selections : [];
  const parts = selections
    .filter(({ isEmpty }) => !isEmpty)
    .toSorted((a, b) => a.start.compareTo(b.start))
    .map((selection) => {
      const { start, end } = selection;
      const lines: [number, number] = [start.line + 1, end.character ? end.line + 1 : end.line];
      const text = document?.getText(selection);
      return { path: uri.fsPath, lines, text, diagnostics: problems(uri, ...lines) };
    });
  if (parts.length) return parts;
  const text = document?.isDirty ? document.getText() : undefined;
  return [{ path: uri.fsPath, text, diagnostics: problems(uri, 1, Infinity) }];
}

function problems(uri: Uri, first: number, last: number) {
  return languages
    .getDiagnostics(uri)
    .filter(({ range }) => range.end.line + 1 >= first && range.start.line + 1 <= last)
    .map(({ range, severity, message }) => ({
      line: range.start.line + 1,
      severity: DiagnosticSeverity[severity].toLowerCase(),
      message,
    }));
}

export function describe({ path, lines }: { path: string; lines?: number[] }): string {
  return basename(path) + (lines ? `:${[...new Set(lines)].join("-")}` : "");
}

export function pasted({ type, bytes }: PastedImage, index: number) {
  const path = `pasted-${index + 1}.${basename(type)}`;
  return { path, data: Buffer.from(bytes).toString("base64") };
}
