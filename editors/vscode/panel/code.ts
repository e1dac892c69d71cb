/** Highlighted code, and diffs. */

import { parsePatch, type StructuredPatch, type StructuredPatchHunk } from "diff";
import hljs from "highlight.js/lib/common";
import { el, fileLink } from "./dom";

/** In characters. Longer code is left plain, since it is drawn again as it streams. */
const MOST_HIGHLIGHTED = 30_000;

/** Code as HTML in which all of it is escaped, or "" if it is to stay plain. */
export function highlight(code: string, language: string): string {
  if (code.length > MOST_HIGHLIGHTED || !hljs.getLanguage(language)) return "";
  return hljs.highlight(code, { language }).value;
}

export function highlighted(code: string, language: string): HTMLElement {
  const element = el("span", "", code);
  const html = highlight(code, language);
  if (html) element.innerHTML = html;
  return element;
}

/** A unified diff, file by file. One that cannot be parsed is shown as it is written. */
export function drawDiff(patch: string, { named = true } = {}): HTMLElement {
  const files = parse(patch);
  if (!files.length) return el("pre", "diff", highlighted(patch, "diff"));
  return el("div", "diff", ...files.flatMap((file) => drawFile(file, named || files.length > 1)));
}

/** How many lines a diff adds and removes, as "+3 −1". */
export function tally(patch: string): HTMLElement {
  const lines = parse(patch).flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.lines));
  const part = (sign: string, label: string, className: string) => {
    const { length } = lines.filter((line) => line.startsWith(sign));
    return length > 0 && el("span", className, `${label}${length}`);
  };
  return el("span", "tally", part("+", "+", "added"), part("-", "−", "removed"));
}

function parse(patch: string): StructuredPatch[] {
  const [header, ...unplaced] = patch.split(/^@@\n/m); // a vendor may not say where an edit is
  try {
    if (unplaced.length) {
      const nowhere = { oldStart: NaN, oldLines: 0, newStart: NaN, newLines: 0 };
      const hunks = unplaced.map((text) => ({ ...nowhere, lines: text.trimEnd().split("\n") }));
      return parsePatch(header!).map((file) => ({ ...file, hunks }));
    }
    const files = parsePatch(patch);
    return files.every(({ hunks }) => hunks.length) ? files : [];
  } catch {
    return [];
  }
}

function drawFile(file: StructuredPatch, named: boolean): HTMLElement[] {
  const [before, after] = [file.oldFileName, file.newFileName].map((name) =>
    name === "/dev/null" ? undefined : name?.replace(/^[ab]\//, ""),
  );
  const path = after ?? before ?? "";
  const fate = !after ? "deleted" : !before ? "new" : before !== after && `was ${before}`;
  const heading = el("div", "file", fileLink(path, path), fate && el("span", "muted", fate));
  const hunks = file.hunks.map((hunk) => drawHunk(hunk, path.split(".").at(-1) ?? ""));
  return named && path ? [heading, ...hunks] : hunks;
}

function drawHunk({ lines, oldStart, newStart }: StructuredPatchHunk, language: string) {
  const rows = lines.map((line) => {
    const sign = line[0] ?? " ";
    if (sign === "\\") return el("div", "line muted", el("span"), el("span"), line.slice(2));
    const number = sign === "-" ? oldStart : newStart;
    if (sign !== "+") oldStart++;
    if (sign !== "-") newStart++;
    return el(
      "div",
      { "+": "line added", "-": "line removed" }[sign] ?? "line",
      el("span", "number", number ? String(number) : ""),
      el("span", "sign", sign),
      highlighted(line.slice(1), language),
    );
  });
  return el("div", "hunk", ...rows);
}
