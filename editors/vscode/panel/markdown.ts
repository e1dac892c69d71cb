/** A model's Markdown as elements: no HTML, no images, and links only to the web and to files. */

import markdownIt from "markdown-it";
import { el } from "./dom";

const WEB = /^https?:\/\//i;
const SCHEME = /^[a-z][a-z\d+.-]*:(?!\d)/i;
/** Without a folder or a line number, only a common extension tells `cart.py` from `cart.total`. */
const EXTENSION =
  /\.(c|cc|cpp|cs|css|go|h|html|java|[jt]sx?|json|kt|lua|md|php|py|rb|rs|sh|sql|swift|toml|txt|ya?ml)$/;
const WORD = /[\p{L}\d_@./-]+(:\d+(?:[:-]\d+)?)?/gu;

const markdown = markdownIt({ html: false, linkify: true }).disable("image");
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
markdown.validateLink = (url) => WEB.test(url) || !SCHEME.test(url);

/** Markdown that arrives in parts. Finished blocks are drawn once, so a selection in them holds. */
export class Prose {
  readonly element = el("div", "prose");
  #source = "";
  #unsettled: ChildNode[] = [];

  append(text: string): void {
    const lines = (this.#source + text).split(/\r\n?|\n/);
    const blocks = markdown.parse(lines.join("\n"), {}).filter(({ level, map }) => !level && map);
    const settled = blocks.at(-2)?.map?.[0] ?? 0; // the last block may yet join the one before it
    this.#source = lines.slice(settled).join("\n");
    this.#unsettled.forEach((node) => node.remove());
    this.#unsettled = render(this.#source);
    this.element.append(...render(lines.slice(0, settled).join("\n")), ...this.#unsettled);
  }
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

function fileLink(path: string, ...label: (Node | string)[]): HTMLElement {
  const link = el("a", "", ...label);
  link.href = "#";
  link.title = link.dataset.path = path;
  return link;
}
