/** Notices and questions. Text from a model or a file goes through `inert` before it is shown. */

import { CancellationError, commands, ProgressLocation, type QuickPickItem, window } from "vscode";
import { Refusal } from "./refusal";

/** VS Code makes a link of `[a](command:b)` in a notice, and an icon of `$(a)` in a picker. */
export function inert(text: string): string {
  return text.replace(/([$\]])\(/g, "$1\u200b(");
}

/** Run something that a person asked for, and tell them if it fails. Returns whether it worked. */
export async function attempt(work: () => unknown): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    if (!(error instanceof CancellationError)) void report(error as Error);
    return false;
  }
}

async function report(error: Error): Promise<void> {
  const remedies = error instanceof Refusal ? error.remedies : [];
  const chosen = await window.showErrorMessage(inert(error.message), ...remedies);
  if (chosen) await commands.executeCommand(chosen.command, chosen.agent);
}

export function warn(text: string): void {
  void window.showWarningMessage(inert(text));
}

export function inform(text: string): void {
  void window.showInformationMessage(inert(text));
}

/** The answer to a question. Dismissing the question ends the whole command, quietly. */
export async function answered<T>(question: Thenable<T | undefined>): Promise<T> {
  const answer = await question;
  if (answer === undefined) throw new CancellationError();
  return answer;
}

export function pick<T extends QuickPickItem>(title: string, items: T[]): Promise<T> {
  return answered(window.showQuickPick(items, { title, ignoreFocusOut: true }));
}

export function ask(title: string, prompt: string, value = ""): Promise<string> {
  return answered(window.showInputBox({ title, prompt, value, ignoreFocusOut: true }));
}

export function confirm(question: string, detail: string, ...buttons: string[]): Promise<string> {
  return answered(window.showWarningMessage(question, { modal: true, detail }, ...buttons));
}

export function count(things: unknown[], noun: string): string {
  return `${things.length} ${noun}${things.length === 1 ? "" : "s"}`;
}

/** Show in the status bar that something is under way. */
export function slowly<T>(title: string, work: Promise<T>): Thenable<T> {
  return window.withProgress({ location: ProgressLocation.Window, title }, () => work);
}
