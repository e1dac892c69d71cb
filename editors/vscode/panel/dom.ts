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
