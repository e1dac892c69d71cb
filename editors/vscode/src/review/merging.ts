/** Moving work between an agent's worktree and the person's checkout, or on to a pull request. */

import { join } from "node:path";
import { commands, env, Uri, window } from "vscode";
import { answered, ask, attempt, confirm, count, inert, inform, pick, slowly } from "../prompts";
import type { Agent } from "../protocol";
import type { Server } from "../server";
import { bothSides, saveFirst } from "../unsaved";
import type { Reviews } from "./reviews";

let lastVerify = "";

export class Merging {
  constructor(
    private readonly server: Server,
    private readonly reviews: Reviews,
  ) {}

  async merge({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    const expect = await this.reviews.vouch(agent);
    const plan = await slowly(
      "Comparing",
      this.server.call("merge", { agent, expect, dry_run: true }),
    );
    const skipped = plan.skipped.length ? ` Left out: ${plan.skipped.join(", ")}.` : "";
    if (plan.status === "unchanged") return inform(`${agent} has nothing new to merge.${skipped}`);
    if (plan.warnings.length)
      await confirm(`Merge from ${agent}?`, plan.warnings.join("\n"), "Go On");
    const how = plan.conflicts.length ? {} : await this.#how(agent, plan.files, plan.message ?? "");
    await saveFirst(workdir, ...plan.files.map((path) => join(plan.into, path)));
    const chosen = { agent, expect, branch: plan.branch, ...how };
    const outcome = plan.conflicts.length
      ? plan
      : await slowly("Merging", this.server.call("merge", chosen));
    if (outcome.conflicts.length) return this.#handBack("merge", agent, outcome.conflicts);
    await this.reviews.update(agent);
    const news = `Merged ${count(outcome.files, "file")} from ${agent}.${skipped}`;
    void this.#offer(news, "Undo", () => commands.executeCommand("sage.ui.undoMerge", agent));
  }

  /** Without a worktree the changes are in place already, and to keep them ends their review. */
  async keepAll({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    await this.server.call("merge", { agent, expect: await this.reviews.vouch(agent) });
    await this.reviews.update(agent);
  }

  async undoDiscard({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    const { files } = await this.server.call("discard", { agent, undo: true });
    await this.reviews.update(agent);
    inform(`Brought back what was discarded in ${count(files, "file")}.`);
  }

  async undo(agent: Agent): Promise<void> {
    await saveFirst(...bothSides(agent));
    const { files } = await slowly(
      "Undoing",
      this.server.call("merge", { agent: agent.name, undo: true }),
    );
    await this.reviews.update(agent.name);
    inform(`Took back the last merge from ${agent.name}: ${count(files, "file")}.`);
  }

  async sync({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    const { status, files, conflicts } = await slowly(
      "Syncing",
      this.server.call("sync", { agent }),
    );
    if (status === "conflict") return this.#handBack("sync", agent, conflicts);
    await this.reviews.update(agent);
    inform(
      status === "synced"
        ? `Brought ${count(files, "file")} to ${agent}.`
        : `${agent} is up to date.`,
    );
  }

  async pullRequest({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    await this.reviews.vouch(agent);
    const plan = await slowly("Comparing", this.server.call("pr", { agent, dry_run: true }));
    const title = inert(`Push ${count(plan.files, "file")} as ${plan.branch}, for ${plan.base}`);
    const { draft } = await pick(title, [
      { label: "$(git-pull-request) Open or update a pull request", draft: false },
      { label: "$(git-pull-request-draft) As a draft", draft: true },
    ]);
    const message = await reword(title, plan.message ?? "");
    const { status, url } = await slowly(
      "Pushing",
      this.server.call("pr", { agent, message, draft }),
    );
    const news = `The pull request is ${status}: ${url}`;
    void this.#offer(news, "Open", () => url && env.openExternal(Uri.parse(url)));
  }

  async #how(agent: string, files: string[], message: string) {
    const title = `Merge ${count(files, "file")} from ${agent}`;
    let verify = "";
    for (;;) {
      const { commit } = await pick(title, [
        { label: "Merge", description: "and leave them uncommitted", commit: false },
        { label: "Merge and commit…", description: "these changes and no others", commit: true },
        { label: "$(beaker) Test first…", description: inert(verify), commit: undefined },
      ]);
      if (commit === undefined) verify = await askVerify(title);
      else
        return {
          commit,
          verify: verify || undefined,
          message: commit ? await reword(title, message) : undefined,
        };
    }
  }

  async #handBack(verb: "merge" | "sync", agent: string, conflicts: string[]): Promise<void> {
    const news = `Nothing was changed, because of conflicts in ${conflicts.join(", ")}.`;
    await answered(window.showWarningMessage(inert(news), `Have ${agent} Resolve Them`));
    await saveFirst(this.server.agent(agent)?.workdir ?? null);
    await this.server.call(verb, { agent, resolve: true });
    await commands.executeCommand("sage.ui.open", agent);
  }

  async #offer(news: string, button: string, act: () => unknown): Promise<void> {
    if (await window.showInformationMessage(inert(news), button)) await attempt(act);
  }
}

/** A command to test the merged result with, or "" for none. The last one is suggested. */
export async function askVerify(title: string): Promise<string> {
  const prompt = "A command that must pass on the merged result";
  return (lastVerify = (await ask(title, prompt, lastVerify)).trim());
}

/** A commit's message with the subject that the person gives it. Left as it is, it is undefined. */
export async function reword(title: string, message: string): Promise<string | undefined> {
  const [subject = "", ...body] = message.split("\n");
  const chosen = (await ask(title, "The commit's message", subject)).trim();
  return chosen && chosen !== subject ? [chosen, ...body].join("\n") : undefined;
}
