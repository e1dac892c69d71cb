import type { ToPanel } from "../src/protocol";
import { Composer } from "./composer";
import { Header } from "./header";
import { post } from "./host";
import { Transcript } from "./transcript";

const header = new Header();
const transcript = new Transcript();
const composer = new Composer(() => transcript.follow());
document.body.append(header.element, transcript.element, composer.element);

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  switch (data.type) {
    case "agent":
      header.update(data.agent);
      return composer.update(data.agent);
    case "batch":
      return transcript.draw(data.batch);
    case "refused":
      return composer.restore(data.text);
    case "hint":
      return composer.hint(data.text);
  }
});

window.addEventListener("focus", () => {
  if (document.activeElement === document.body) composer.focus();
});

transcript.element.addEventListener("click", (click) => {
  const path = (click.target as Element).closest("a")?.dataset.path;
  if (path === undefined) return;
  click.preventDefault();
  click.stopPropagation(); // or VS Code would follow the link too
  post({ type: "open", path });
});

post({ type: "ready" });
