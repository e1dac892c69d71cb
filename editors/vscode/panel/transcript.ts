/** The history, drawn from the server's pieces. It follows the end unless the reader scrolls up. */

import type { Batch, Piece } from "../src/protocol";
import { look } from "../src/standing";
import { drawDiff, highlighted, tally } from "./code";
import { button, el, fold, icon } from "./dom";
import { post } from "./host";
import { Prose, prose, withPaths } from "./markdown";

/** A panel that is left following a long run keeps this many rows. */
const MOST_ROWS = 2000;
/** An edit whose diff has no more lines than this unfolds once it is made. */
const SHORT_DIFF = 40;
const OUTCOMES: Record<string, string> = {
  allowed: "done",
  passed: "done",
  denied: "cancelled",
  expired: "cancelled",
};

export class Transcript {
  readonly #rows = el("div", "rows");
  readonly #earlier = button("Show earlier", () => post({ type: "earlier" }), "quiet earlier");
  readonly #page = el("div", "page", this.#earlier, this.#rows);
  readonly element = el("main", "", this.#page);
  /** Calls that have no result yet, by id. */
  readonly #calls = new Map<string, HTMLDetailsElement>();
  #flow: { kind: string; prose: Prose } | undefined;
  #following = true;

  constructor(private readonly onTodo: (entries: Piece["entries"]) => void) {
    const view = this.element;
    this.#earlier.hidden = true;
    view.role = "log";
    view.ariaLabel = "Transcript";
    view.tabIndex = 0;
    let top = 0;
    view.addEventListener("scroll", () => {
      const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 8;
      this.#following = atEnd || (this.#following && view.scrollTop >= top);
      top = view.scrollTop;
    });
    view.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("summary") && !(target as Element).closest("a")) {
        this.#following = false; // or what is being unfolded would scroll out of sight
      }
    });
    const resizes = new ResizeObserver(() => this.#following && this.follow());
    resizes.observe(view);
    resizes.observe(this.#page);
  }

  follow(): void {
    this.#following = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  draw({ pieces, reset, earlier }: Batch): void {
    if (!reset) {
      pieces.forEach((piece) => this.#add(piece));
      return this.#trim();
    }
    const view = this.element;
    const fromEnd = view.scrollHeight - view.scrollTop;
    this.#rows.replaceChildren();
    this.#calls.clear();
    this.onTodo([]);
    this.#flow = undefined;
    this.#earlier.hidden = !earlier;
    pieces.forEach((piece) => this.#add(piece));
    view.scrollTop = view.scrollHeight - (this.#following ? 0 : fromEnd);
  }

  #trim(): void {
    while (this.#following && this.#rows.childElementCount > MOST_ROWS) {
      this.#rows.firstElementChild?.remove();
      this.#earlier.hidden = false;
    }
  }

  #add(piece: Piece): void {
    const { kind, text } = piece;
    if (kind === "token" || kind === "thinking") {
      if (this.#flow?.kind !== kind) {
        this.#endFlow();
        const { element } = (this.#flow = { kind, prose: new Prose() }).prose;
        this.#rows.append(
          kind === "token" ? element : fold(icon("lightbulb"), "Thinking", element),
        );
      }
      return this.#flow.prose.append(text);
    }
    const row = this.#row(piece);
    if (row) this.#rows.append(row);
    if (kind === "end" || (row && kind !== "steer")) this.#endFlow();
  }

  #endFlow(): void {
    this.#flow?.prose.flush();
    this.#flow = undefined;
  }

  #row(piece: Piece): HTMLElement | undefined {
    const { kind, text, detail, id, status } = piece;
    switch (kind) {
      case "message":
        return el(
          "div",
          "said",
          el("div", "text", withPaths(text)),
          detail && fold(icon("attach"), "Attached", prose(detail)),
        );
      case "steer":
        return el("div", "said steer", icon("compass"), el("div", "text", withPaths(text)));
      case "tool_call": {
        const row = drawCall(piece);
        this.#calls.set(id, row);
        return row;
      }
      case "tool_result": {
        const [call, output] = [this.#calls.get(id), el("pre", "", detail || text)];
        if (!call) return fold(mark(status || "done"), text, output);
        if (status || !call.matches(".edit")) call.append(output);
        else if (call.matches(".short")) call.open = true;
        return void this.#settle(id, status || "done");
      }
      case "verify":
        return fold(mark(status), text, el("pre", "", detail));
      case "approval":
      case "question":
      case "plan":
        return drawRequest(piece);
      case "todo":
        return void this.onTodo(piece.entries);
      case "notice":
        return note(kind, icon("info"), text);
      case "task":
        for (const call of this.#calls.keys()) this.#settle(call, "cancelled");
        return note(kind, mark(status), text);
      case "error":
        return note(kind, mark("failed"), text);
      case "progress":
        this.#rows.querySelector(":scope > .progress:last-child")?.remove();
        return note(kind, icon("watch"), text);
    }
  }

  #settle(call: string, outcome: string): void {
    this.#calls.get(call)?.querySelector(".codicon")?.replaceWith(mark(outcome));
    this.#calls.delete(call);
  }
}

/** A call's body is drawn when it is first unfolded, for most never are. */
function drawCall({ text, detail, diff }: Piece): HTMLDetailsElement {
  const [verb = "", ...words] = text.split(" ");
  const title = el("span", "", el("b", "", verb), " ", withPaths(words.join(" ")));
  const row = fold(mark("running"), title);
  const body = () =>
    diff ? drawDiff(diff, { named: false }) : el("pre", "arguments", highlighted(detail, "json"));
  row.addEventListener("toggle", () => row.firstChild?.after(body()), { once: true });
  if (diff) {
    title.parentElement?.after(tally(diff));
    row.className = diff.split("\n").length > SHORT_DIFF ? "edit" : "edit short";
  }
  return row;
}

/** While a request waits, its card shows it. A plan stays here too, to be read again. */
function drawRequest({ kind, text, detail, status }: Piece): HTMLElement | undefined {
  if (status === "waiting") {
    return kind === "plan" ? fold(icon("checklist"), el("b", "", "Plan"), prose(text)) : undefined;
  }
  const sign = icon({ question: "question", plan: "checklist" }[kind] ?? "shield");
  const outcome = el("span", "text", `${status}: ${text}`, detail && el("q", "", detail));
  return el("div", `note ${kind}`, sign, outcome);
}

function mark(status: string): HTMLElement {
  const { icon: name, colour } = look(OUTCOMES[status] ?? status);
  return Object.assign(icon(name, colour), { role: "img", ariaHidden: null, ariaLabel: status });
}

function note(kind: string, sign: HTMLElement, text: string): HTMLElement {
  return el("div", `note ${kind}`, sign, el("span", "text", text));
}
