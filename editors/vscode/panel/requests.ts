/** A request as a card: all that it is for, and then the ways to answer. */

import type { Answer } from "../src/messages";
import type { Question, Request } from "../src/protocol";
import { drawDiff, highlighted, tally } from "./code";
import { button, el, icon } from "./dom";
import { prose } from "./markdown";

type Reply = (answer: Answer) => void;

export function drawRequest(request: Request, reply: Reply): HTMLElement {
  const parts = request.questions?.length
    ? questionnaire(request.questions, reply)
    : request.kind === "plan"
      ? proposal(request, reply)
      : permission(request, reply);
  return Object.assign(el("section", `card ${request.kind}`, ...parts), { ariaLabel: "Request" });
}

function permission({ tool, kind, command, diff, rule, warning }: Request, reply: Reply) {
  const question = kind === "command" ? "Run this command?" : diff ? "Make this change?" : "";
  const what = el("pre", "", highlighted(command, kind === "command" ? "bash" : ""));
  return [
    heading("shield", question || `Allow ${tool}?`, diff && tally(diff)),
    el(
      "div",
      "body",
      warning && el("div", "note warning", icon("warning"), el("span", "text", warning)),
      (kind !== "edit" || !diff) && what,
      diff && drawDiff(diff),
    ),
    verdicts(
      reply,
      [
        button("Allow", () => reply({ allow: true }), "primary"),
        rule && button("Always allow", () => reply({ allow: true, always: true })),
      ],
      "Deny",
      "Say why not, or what to do instead",
    ),
    rule && el("div", "rule", "Always allow saves ", el("code", "", rule), " for this project."),
  ];
}

function proposal({ plan, command }: Request, reply: Reply) {
  const accept = button("Go ahead", () => reply({ allow: true }), "primary");
  return [
    heading("checklist", "Go ahead with this plan?"),
    el("div", "body", prose(plan ?? command)),
    verdicts(reply, [accept], "Reject", "Say what to change"),
  ];
}

/** The ways to say yes, then the way to say no, with a box for the reason. */
function verdicts(reply: Reply, yes: Parameters<typeof el>[2][], no: string, prompt: string) {
  const reason = textBox("Reason", prompt, () => reason.value.trim() && deny());
  const deny = () => reply({ allow: false, reason: reason.value.trim() || undefined });
  return el("div", "bar", ...yes, button(no, deny), reason);
}

function questionnaire(questions: Question[], reply: Reply) {
  const fields = questions.map((question) => field(question, submit));
  const send = button("Answer", submit, "primary");
  const body = el("div", "body", ...fields.map(({ element }) => element));
  send.disabled = true;
  body.addEventListener("input", () => (send.disabled = !fields.every(({ value }) => value())));

  function submit() {
    if (!send.disabled) reply({ allow: true, answer: fields.map(({ value }) => value()) });
  }
  return [
    heading("question", questions.length > 1 ? "Some questions for you" : "A question for you"),
    body,
    el(
      "div",
      "bar",
      send,
      button("Skip", () => reply({ allow: false })),
    ),
  ];
}

/** One question. Where it takes one answer, choosing an option and writing one undo each other. */
function field({ text, options, details, multiple }: Question, submit: () => void) {
  const [type, name] = [multiple ? "checkbox" : "radio", String(Math.random())];
  const choices = options.map((value) => Object.assign(el("input"), { type, name, value }));
  const own = textBox("Your answer", options.length ? "Something else" : "Your answer", submit);
  const labels = choices.map((choice, index) =>
    el("label", "", choice, el("span", "", choice.value, el("span", "muted", details?.[index]))),
  );
  const element = el("fieldset", "", el("legend", "text", text), ...labels, own);
  element.addEventListener("input", ({ target }) => {
    if (multiple) return;
    if (target === own) choices.forEach((choice) => (choice.checked = false));
    else own.value = "";
  });
  const value = () =>
    [...choices.filter(({ checked }) => checked), own]
      .map((each) => each.value.trim())
      .filter(Boolean)
      .join(", ");
  return { element, value };
}

function heading(glyph: string, text: string, extra?: HTMLElement | ""): HTMLElement {
  return el("h2", "", icon(glyph), text, extra);
}

function textBox(ariaLabel: string, placeholder: string, enter: () => unknown): HTMLInputElement {
  const box = Object.assign(el("input"), { type: "text", ariaLabel, placeholder });
  box.addEventListener("keydown", (key) => key.key === "Enter" && !key.isComposing && enter());
  return box;
}
