/** A model's Markdown as elements: no HTML, no images, and links only to the web and to files. */

import markdownIt from "markdown-it";
import { highlight } from "./code";
import { el, fileLink } from "./dom";

const WEB = /^https?:\/\//i;
const SCHEME = /^[a-z][a-z\d+.-]*:(?!\d)/i;
/** Without a folder or a line number, only a common extension tells `cart.py` from `cart.total`. */
const EXTENSION =
  /\.(c|cc|cpp|cs|css|go|h|html|java|[jt]sx?|json|kt|lua|md|php|py|rb|rs|sh|sql|swift|toml|txt|ya?ml)$/;
const WORD = /[\p{L}\d_@./-]+(:\d+(?:[:-]\d+)?)?/gu;
/** Underscores that are part of a name, as in `__init__` or `_b_.py`, and are not emphasis. */
const UNDERSCORED = /__\w+__|_\w+_(?=[./]\w)/y;
/** In lines. A script's output may be one paragraph with no end. */
const LONGEST_PARAGRAPH = 200;

// A script's output needs its line ends, and `[INFO]: started` would vanish as a reference.
const markdown = markdownIt({ html: false, linkify: true, breaks: true, highlight });
markdown.disable(["image", "reference"]);
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (url) => WEB.test(url) || !SCHEME.test(url);
markdown.inline.ruler.before("emphasis", "name", (state, silent) => {
  UNDERSCORED.lastIndex = state.pos;
  const name = UNDERSCORED.exec(state.src)?.[0];
  if (!name || state.pos + name.length > state.posMax) return false;
  if (!silent) state.pending += name;
  state.pos += name.length;
  return true;
});

/** Markdown that is whole. */
export function prose(source: string): HTMLElement {
  return el("div", "prose", ...render(source));
}

/** Markdown that arrives in parts. Finished blocks are drawn once, so a selection in them holds. */
export class Prose {
  readonly element = el("div", "prose");
  #source = "";
  #unsettled: ChildNode[] = [];
  #restUntil = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;

  append(text: string): void {
    this.#source += text;
    const rest = this.#restUntil - performance.now();
    if (rest <= 0) this.#draw();
    else this.#timer ??= setTimeout(() => this.#draw(), rest);
  }

  flush(): void {
    if (this.#timer) this.#draw();
  }

  /** A long block is slow to draw again, so a drawing earns a rest of some times its length. */
  #draw(): void {
    const start = performance.now();
    const lines = this.#source.split("\n");
    const settled = settledLines(this.#source);
    this.#source = lines.slice(settled).join("\n");
    this.#unsettled.forEach((node) => node.remove());
    this.#unsettled = render(this.#source);
    this.element.append(...render(lines.slice(0, settled).join("\n")), ...this.#unsettled);
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#restUntil = start + (performance.now() - start) * 5;
  }
}

/** How many lines will look the same whatever follows them. */
function settledLines(source: string): number {
  const blocks = markdown.parse(source, {}).filter(({ level, map }) => !level && map);
  const [from = 0, to = 0] = blocks.at(-1)?.map ?? [];
  if (blocks.at(-1)?.type === "paragraph_open" && to - from > LONGEST_PARAGRAPH) return to - 1;
  return blocks.at(-2)?.map?.[0] ?? 0; // the last block may yet join the one before it
}

function render(source: string): ChildNode[] {
  const template = el("template");
  template.innerHTML = markdown.render(source);
  for (const link of template.content.querySelectorAll("a")) {
    const target = link.getAttribute("href") ?? "";
    if (WEB.test(target)) link.title = target;
    else link.replaceWith(fileLink(markdown.normalizeLinkText(target), ...link.childNodes));
  }
  const walker = document.createTreeWalker(template.content, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  for (const text of texts) {
    if (!text.parentElement?.closest("a, pre")) text.replaceWith(withPaths(text.data));
  }
  return [...template.content.childNodes];
}

/** Plain text, in which what looks like a file's path is a link. */
export function withPaths(text: string): DocumentFragment {
  const fragment = document.createDocumentFragment();
  let done = 0;
  for (const { 0: word, 1: line, index } of text.matchAll(WORD)) {
    if (word.length > 1024 || word.startsWith("//")) continue;
    const path = line ? word.slice(0, -line.length) : word.replace(/\.+$/, "");
    if (EXTENSION.test(path) || (/\.[a-z]\w*$/.test(path) && (line || path.includes("/")))) {
      const mention = path + (line ?? "");
      fragment.append(text.slice(done, index), fileLink(mention, mention));
      done = index + mention.length;
    }
  }
  fragment.append(text.slice(done));
  return fragment;
}
