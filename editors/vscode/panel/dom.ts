/** Building elements. A string given to these is always text, never markup. */

type Child = Node | string | false | null | undefined;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter((child): child is Node | string => !!child));
  return element;
}

/** One of VS Code's icons, by the name that its API uses, in one of the theme's colours. */
export function icon(name: string, colour = ""): HTMLElement {
  const element = el("span", `codicon codicon-${name.replace("~", " codicon-modifier-")}`);
  if (colour) element.style.color = `var(--vscode-${colour.replace(".", "-")})`;
  element.ariaHidden = "true";
  return element;
}

export function button(label: string, press: () => void, className = "", glyph = "") {
  const element = el("button", className, glyph && icon(glyph), el("span", "label", label));
  element.title = element.ariaLabel = label;
  element.addEventListener("click", press);
  return element;
}

/** A button that shows only its icon. */
export function iconButton(label: string, glyph: string, press: () => void): HTMLButtonElement {
  return button(label, press, "quiet bare", glyph);
}

/** A link that opens `path`, `path:line` or `path#Lline` in an editor. */
export function fileLink(path: string, ...label: (Node | string)[]): HTMLElement {
  const link = el("a", "", ...label);
  link.href = "#";
  link.title = link.dataset.path = path;
  return link;
}

/** One line, which unfolds to show the body. */
export function fold(sign: HTMLElement, title: Node | string, ...body: Child[]) {
  const summary = el("summary", "", sign, el("span", "title", title), icon("chevron-right"));
  return el("details", "", summary, ...body);
}

/** Keep one child for each item. One that stays is not redrawn, so it keeps the focus. */
export function keepInStep<Item extends { id: string }>(
  parent: HTMLElement,
  items: Item[],
  draw: (item: Item) => HTMLElement,
): void {
  const shown = new Map([...parent.children].map((child) => [child.id, child]));
  for (const item of items) {
    if (!shown.delete(item.id)) parent.append(Object.assign(draw(item), { id: item.id }));
  }
  shown.forEach((child) => child.remove());
}
