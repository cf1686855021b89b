// One question, and the ways to answer it.
//
// A card keeps its height unless its reader unfolds something, so the cards below it stay where they are: whatever
// there is to tell is laid over its buttons. Buttons that have only just appeared, changed or moved take no press.

import { get, post } from "../api.js";
import { h, show } from "../dom.js";
import { words } from "../format.js";
import { newKey } from "../idempotency.js";
import { refresh } from "../live.js";
import { age } from "../parts.js";
import { may } from "../session.js";
import { cautions, exact } from "./exact.js";

/** Longer than it takes a person to stop a finger that is on its way. */
const settleMs = 700;

const askings = {
  permission: "asks for permission", trust: "asks whether to trust a folder", auth: "needs a login", approval: "waits for approval",
};
export const asks = (question) => askings[question.kind] ?? "has a question";

const wording = ({ kind, text, options }) => JSON.stringify([kind, text, options]);
const told = (answer) => ({ allow: "Allowed", deny: "Denied" })[answer.toLowerCase()] ?? `Answered “${answer}”`;

/** Resolves to what another caller answered, in words, if the log has that. */
async function otherAnswer(question) {
  const { data } = await get("invocations", { action: "muster:answer", agent: question.agent_id, limit: 20 }).catch(() => ({ data: [] }));
  const first = data.find((v) => v.input.question_id === question.id && v.status !== "failed");
  return first && `${told(first.input.answer)} by ${first.caller_name ?? "someone else"}.`;
}

/** context makes the parts that contextOf describes. clear removes the cards whose questions are over. */
export function questionCard(first, context, clear) {
  const element = h("article", { class: "card question", "aria-labelledby": `asks-${first.id}` });
  let shown = first; // the wording on the page, which is all that an answer from here is about
  let latest = first; // as the server lists it, or null once it does not
  let own; // what became of an answer from this card
  let closing = "It was answered at the terminal, or withdrawn.";
  let settling, bottom, retry;

  function unsettle() {
    clearTimeout(settling);
    settling = setTimeout(() => ((settling = null), draw()), settleMs);
    draw();
  }

  async function send(answer) {
    // After an unknown outcome, the same answer goes with the same key, and so learns what became of the first.
    const key = retry?.answer === answer ? retry.key : newKey();
    retry = null;
    tell({ tone: "busy", title: "Sending", text: "Your answer is on its way." });
    try {
      let { data: v } = await post(`questions/${shown.id}/answer?wait=10000`, { answer }, { "Idempotency-Key": key });
      while (!v.completed_at) {
        tell({ tone: "busy", title: "Sent", text: `Waiting for ${v.waiting_for ?? "the agent to take it"}.` });
        v = (await get(`invocations/${v.invocation_id}`, { wait: 10_000 })).data;
      }
      if (v.failure) await fail(v.failure);
      else tell({ tone: "good", title: told(answer), text: "Your answer was taken.", over: true });
    } catch (error) {
      if (error.status && error.code !== "outcome_unknown") await fail(error);
      else {
        retry = { answer, key };
        tell({ tone: "warn", title: "Outcome unknown", text: `${error.message} Your answer may have arrived.`, unread: true });
      }
    }
    refresh();
  }

  async function fail({ code, message }) {
    if (code !== "question_gone") return tell({ tone: "bad", title: words(code), text: message, unread: true });
    const text = (await otherAnswer(shown)) ?? "The question had been answered or withdrawn.";
    tell({ tone: "warn", title: "Your answer was not used", text, over: true, unread: true });
  }

  function tell(outcome) {
    own = outcome;
    unsettle();
  }

  /** What covers the buttons, if anything does. */
  function cover() {
    if (own?.tone === "busy") return own;
    if (own && (own.over || !latest)) return { ...own, button: ["Clear", () => ((own.unread = false), clear())] };
    if (own) return { ...own, button: ["Back", () => tell(null)] };
    if (!latest) return { tone: "quiet", title: "No longer asked", text: closing, button: ["Clear", clear] };
    if (latest.unreachable) return { tone: "warn", title: "Its node is offline", text: "It can be answered when the node returns." };
    if (wording(latest) === wording(shown)) return null;
    return { tone: "warn", title: "The question has changed", text: "Read it again before you answer.", button: ["Show", () => ((shown = latest), unsettle())] };
  }

  // The card takes the focus, as the button is about to be covered.
  const settled = (act) => (event) => {
    event.preventDefault();
    if (settling) return;
    element.focus({ preventScroll: true });
    act(event);
  };
  const control = (label, key, act, attributes) =>
    h("button", { type: "button", "data-key": key, "aria-disabled": String(Boolean(settling)), onclick: settled(act), ...attributes }, label);

  function answers() {
    const options = (shown.options ?? []).filter((option) => !["allow", "deny"].includes(option));
    const open = shown.kind === "question";
    const reply = settled(({ target }) => target.elements.reply.value.trim() && send(target.elements.reply.value));
    const choices = h("div", { class: "options", role: "group", "aria-label": "Its own choices" },
      options.map((option, i) => control(h("span", { class: "exact" }, exact(option)), `option ${i}`, () => send(option))));
    return [
      // At a permission they are folded away, as some of them allow far more than was asked.
      options.length > 0 && (open ? choices : h("details", {}, h("summary", {}, "Its own choices"), choices)),
      open && h("form", { onsubmit: reply },
        h("input", { name: "reply", "aria-label": "Your reply", placeholder: "Your reply", autocomplete: "off", required: true }),
        h("button", { class: "primary", "data-key": "reply", "aria-disabled": String(Boolean(settling)) }, "Reply")),
      h("div", { class: "verdicts" },
        control("Deny", "deny", () => send("deny")), control("Allow", "allow", () => send("allow"), { class: !open && "primary" })),
    ];
  }

  function draw() {
    const { who, where, more } = context();
    const covering = cover();
    element.classList.toggle("over", isOver());
    show(element,
      h("header", {},
        h("h3", { id: `asks-${shown.id}` }, h("bdi", {}, who), " ", h("span", {}, asks(shown))),
        h("span", { class: "muted waited" }, age(shown.asked_at)),
        where && h("p", { class: "where muted" }, where)),
      h("div", { class: "asked" },
        more,
        h("pre", { class: "exact text" }, exact(shown.text)),
        cautions(shown.text).map((text) => h("p", { class: "caution warn" }, text))),
      h("footer", {},
        h("div", { class: "answers", inert: Boolean(covering) }, may("answer") ? answers() : h("p", { class: "muted" }, "It cannot be answered from here.")),
        h("div", { class: covering && `cover ${covering.tone}`, role: "status" }, covering && [
          h("p", { tabindex: 0 }, h("strong", {}, covering.title, "."), " ", covering.text),
          covering.button && control(covering.button[0], "cover", covering.button[1]),
        ])));
  }

  const isOver = () => Boolean(own?.over || (!latest && own?.tone !== "busy"));

  element.tabIndex = -1;
  unsettle();
  return {
    element,
    isOver,
    /** True while it tells its reader that their own answer may have gone wrong. */
    isUnread: () => Boolean(own?.unread),

    /** Takes the question as it is listed now, or null. */
    update(question) {
      const [before, covered] = [latest, cover()?.title];
      latest = question;
      if (before && !question && !own) otherAnswer(shown).then((text) => text && ((closing = text), draw()));
      if (cover()?.title === covered) draw();
      else unsettle();
    },

    /** Notices if the page has moved the buttons, as a banner above them would. */
    checkPlace() {
      const now = element.getBoundingClientRect().bottom + scrollY;
      if (Math.abs(now - bottom) > 1) unsettle();
      bottom = now;
    },
  };
}
