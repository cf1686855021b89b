// A column of questions in which nothing moves under a finger.
//
// A touch screen does not say where a finger hovers, so the rule cannot depend on that. New cards go at the end. A card
// whose question is over keeps its place until its reader clears it, or until no open question is left to be moved.
// On a page that nobody attends, they are cleared once there are too many, and the buttons that this moves settle anew.

import { h } from "../dom.js";
import { contextOf } from "./context.js";
import { questionCard } from "./question.js";

export const mostCards = 50;
const lingerMs = 5000;

/** onChange is called when cards have been removed. */
export function questionColumn(onChange = () => {}) {
  const element = h("div", { class: "questions" });
  const cards = new Map();
  const done = new Set(); // A list that was read just before an answer must not bring its card back.
  let lingering;

  function clear() {
    const hadFocus = element.contains(document.activeElement);
    for (const [id, card] of cards) {
      if (!card.isOver() || card.isUnread()) continue;
      card.element.remove();
      cards.delete(id);
      done.add(id);
    }
    if (hadFocus) (element.firstElementChild ?? element.closest("main"))?.focus({ preventScroll: true });
    checkPlaces();
    onChange();
  }

  const allOver = () => [...cards.values()].every((card) => card.isOver());
  const checkPlaces = () => cards.forEach((card) => card.checkPlace());
  const layout = new ResizeObserver(checkPlaces);

  return {
    element,
    size: () => cards.size,

    /** Takes the open questions, oldest first. */
    async set(questions) {
      // A card is drawn only once its context is known, since it must not grow later.
      const fresh = questions.slice(0, mostCards).filter(({ id }) => !cards.has(id) && !done.has(id));
      const contexts = await Promise.all(fresh.map(contextOf));
      const listed = new Map(questions.map((question) => [question.id, question]));
      cards.forEach((card, id) => card.update(listed.get(id) ?? null));
      fresh.forEach((question, i) => {
        cards.set(question.id, questionCard(question, contexts[i], clear));
        element.append(cards.get(question.id).element);
      });
      if (element.isConnected) [document.body, element.closest("main"), element].forEach((box) => layout.observe(box));
      if ([...cards.values()].filter((card) => card.isOver()).length > mostCards) clear();
      checkPlaces();
      if (cards.size && !questions.length) lingering ??= setTimeout(() => ((lingering = null), allOver() && clear()), lingerMs);
    },

    close() {
      layout.disconnect();
      clearTimeout(lingering);
    },
  };
}
