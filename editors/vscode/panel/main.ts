import type { ToPanel } from "../src/messages";
import type { Agent, Request } from "../src/protocol";
import { Agenda } from "./agenda";
import { Composer } from "./composer";
import { el, keepInStep } from "./dom";
import { Header } from "./header";
import { post } from "./host";
import { drawRequest } from "./requests";
import { Settings } from "./settings";
import { Transcript } from "./transcript";

const header = new Header();
const agenda = new Agenda();
const transcript = new Transcript((entries) => agenda.showTodo(entries));
const cards = Object.assign(el("div", "cards"), { ariaLive: "polite" });
const composer = new Composer(() => transcript.follow());
const settings = new Settings();
const footer = el("footer", "page", cards, agenda.element, composer.element, settings.element);
footer.hidden = true;
document.body.append(header.element, transcript.element, footer);

function card(request: Request): HTMLElement {
  return drawRequest(request, (answer) => {
    post({ type: "approve", request: request.id, answer });
    composer.focus();
  });
}

function update(agent: Agent): void {
  for (const part of [header, agenda, composer, settings]) part.update(agent);
  keepInStep(cards, agent.requests, card);
  if (footer.hidden) {
    footer.hidden = false;
    if (document.hasFocus()) composer.focus();
  }
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  switch (data.type) {
    case "agent":
      return update(data.agent);
    case "batch":
      settings.showContext(data.batch);
      return transcript.draw(data.batch);
    case "queue":
      return agenda.showQueue(data.tasks);
    case "commands":
      return composer.completion.offer(data.commands);
    case "restore":
      return composer.restore(data.draft);
    case "hint":
      return composer.hint(data.text);
  }
});

window.addEventListener("focus", () => {
  if (document.activeElement === document.body) composer.focus();
});

document.body.addEventListener(
  "click",
  (click) => {
    const path = (click.target as Element).closest("a")?.dataset.path;
    if (path === undefined) return;
    click.preventDefault();
    click.stopPropagation(); // or VS Code would follow the link too
    post({ type: "open", path });
  },
  { capture: true },
);

post({ type: "ready" });
