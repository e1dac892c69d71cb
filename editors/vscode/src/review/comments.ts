/** An open review's comments, which sage keeps and every door shares, in VS Code's own threads. */

import { join, relative } from "node:path";
import {
  commands,
  CommentMode,
  type CommentReply,
  comments,
  type CommentThread,
  CommentThreadCollapsibleState,
  Disposable,
  Range,
  Uri,
} from "vscode";
import { pickRuntime } from "../create";
import { attempt, count, inform, slowly } from "../prompts";
import type { Agent, Comment } from "../protocol";
import type { Server } from "../server";
import { saveFirst } from "../unsaved";
import type { Reviews } from "./reviews";

export class Comments extends Disposable {
  readonly #controller = comments.createCommentController("sage", "Sage");
  /** By agent, then by comment. */
  readonly #threads = new Map<string, Map<string, CommentThread>>();
  #loads: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly server: Server,
    private readonly reviews: Reviews,
  ) {
    super(() => parts.forEach((part) => void part.dispose()));
    const parts = [
      this.#controller,
      reviews.onChange((agent) => this.#load(agent)),
      commands.registerCommand("sage.ui.comment", (reply: CommentReply) =>
        attempt(() => this.#add(reply)),
      ),
      commands.registerCommand("sage.ui.deleteComment", (thread: CommentThread) =>
        attempt(() => this.#delete(thread)),
      ),
    ];
    this.#controller.options = { placeHolder: "Tell the agent what to change here" };
    this.#offerRanges();
  }

  /** Give the open comments to the agent, as one task. */
  async send({ name: agent, workdir }: Agent): Promise<void> {
    await saveFirst(workdir);
    await this.server.call("review", { agent, send: true });
    await this.#load(agent);
    await commands.executeCommand("sage.ui.open", agent);
  }

  /** Have another runtime read the changes and write comments. */
  async askFor({ name: agent, workdir }: Agent): Promise<void> {
    const by = await pickRuntime(
      `Have ${agent} reviewed by`,
      await this.server.call("runtimes", {}),
      null,
    );
    await saveFirst(workdir);
    const { comments, reviewing } = await slowly(
      `${by} is reviewing`,
      this.server.call("review", { agent, by, wait: true }),
    );
    if (reviewing.length) {
      return inform(`The reviewer needs an answer. Once it is done, review ${agent} again.`);
    }
    await this.reviews.show(agent);
    inform(`The review of ${agent} has ${count(comments, "comment")}.`);
  }

  async #add({ thread, text }: CommentReply): Promise<void> {
    const review = this.reviews.showing(thread.uri);
    if (!review?.diff)
      throw new Error("Comments belong to a review; open it with “Review Changes”.");
    await saveFirst(thread.uri.fsPath);
    const { start, end } = thread.range ?? new Range(0, 0, 0, 0);
    const place = `${relative(review.diff.root, thread.uri.fsPath)}:${start.line + 1}-${end.line + 1}`;
    await this.server.call("comment", { agent: review.agent, place, text });
    thread.dispose();
    await this.#load(review.agent);
  }

  async #delete(thread: CommentThread): Promise<void> {
    for (const [agent, threads] of this.#threads) {
      const [id] = [...threads].find(([, each]) => each === thread) ?? [];
      if (!id) continue;
      await this.server.call("comment", { agent, delete: id });
      return void (await this.#load(agent));
    }
    thread.dispose(); // it was never saved
  }

  /** Setting the provider is what makes VS Code ask it again. */
  #offerRanges(): void {
    this.#controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        uri.scheme === "file" && this.reviews.showing(uri)
          ? [new Range(0, 0, lineCount - 1, 0)]
          : [],
    };
  }

  #load(agent: string): Promise<unknown> {
    const load = async () => {
      const root = this.reviews.of(agent)?.diff?.root;
      const listed = root ? (await this.server.call("review", { agent })).comments : [];
      this.#show(agent, root ?? "", listed);
      this.#offerRanges();
    };
    return (this.#loads = this.#loads
      .then(load)
      .catch((error: Error) => this.server.log.warn(error.message)));
  }

  #show(agent: string, root: string, listed: Comment[]): void {
    // A remark on the work as a whole stands at the top of the review.
    const first = this.reviews.of(agent)?.diff?.files[0]?.path ?? "";
    const before = this.#threads.get(agent);
    const threads = new Map<string, CommentThread>();
    for (const comment of listed) {
      const range = new Range(Math.max(comment.start - 1, 0), 0, Math.max(comment.end - 1, 0), 0);
      const uri = Uri.file(join(root, comment.path || first));
      const thread =
        before?.get(comment.id) ?? this.#controller.createCommentThread(uri, range, []);
      const label =
        (comment.state === "sent" ? `Sent to ${agent}` : "Not sent yet") +
        (comment.outdated ? " · its lines have changed" : "");
      if (thread.label !== label) {
        const author = { name: comment.from === "cli" ? "You" : comment.from };
        thread.comments = [{ author, body: comment.text, mode: CommentMode.Preview }];
        thread.collapsibleState =
          CommentThreadCollapsibleState[comment.state === "sent" ? "Collapsed" : "Expanded"];
      }
      threads.set(comment.id, Object.assign(thread, { range, label, canReply: false }));
    }
    before?.forEach((thread, id) => threads.has(id) || thread.dispose());
    this.#threads.set(agent, threads);
  }
}
