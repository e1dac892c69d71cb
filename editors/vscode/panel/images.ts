/** The images that have been pasted into a message. */

import type { PastedImage } from "../src/messages";
import { el, iconButton } from "./dom";

const THUMBNAIL = 96;

export class Images {
  readonly element = el("div", "images");
  readonly #shown = new Map<PastedImage, HTMLElement>();

  constructor(private readonly onChange: () => void) {}

  get all(): PastedImage[] {
    return [...this.#shown.keys()];
  }

  async paste(event: ClipboardEvent): Promise<void> {
    const files = [...(event.clipboardData?.files ?? [])];
    for (const file of files.filter(({ type }) => type.startsWith("image/"))) {
      event.preventDefault();
      this.add({ type: file.type, bytes: new Uint8Array(await file.arrayBuffer()) });
      this.onChange();
    }
  }

  add(image: PastedImage): void {
    const remove = iconButton("Remove this image", "close", () => {
      figure.remove();
      this.#shown.delete(image);
      this.onChange();
    });
    const figure = el("figure", "", thumbnail(image), remove);
    this.#shown.set(image, figure);
    this.element.append(figure);
  }

  clear(): void {
    this.#shown.clear();
    this.element.replaceChildren();
  }
}

/** On a canvas, so that the page's policy need not let in any image. */
function thumbnail({ type, bytes }: PastedImage): HTMLElement {
  const canvas = Object.assign(el("canvas"), { role: "img", ariaLabel: "Pasted image" });
  void createImageBitmap(new Blob([bytes], { type }), { resizeHeight: THUMBNAIL }).then((small) => {
    Object.assign(canvas, { width: small.width, height: small.height });
    canvas.getContext("2d")?.drawImage(small, 0, 0);
  });
  return canvas;
}
