// Tells a person who is looking elsewhere that something needs them: by a count in the title, and by notifications.

import { get } from "../api.js";
import { h, visible } from "../dom.js";
import { toast } from "../parts.js";
import { asks } from "./question.js";
import { failureKey, followNeeds } from "./read.js";

const wantedKey = "muster.notify";
const mostAtOnce = 3;

const notifying = () => localStorage.getItem(wantedKey) === "on" && globalThis.Notification?.permission === "granted";

/** A notification never quotes the question. It could not show it exactly, and may appear on a locked screen. */
function notify(tag, title) {
  const notification = new Notification(visible(title), { tag, body: "muster", icon: "icon.svg" });
  notification.onclick = () => {
    window.focus();
    location.hash = "#/needs";
  };
  return notification;
}

/** The badge of the view. It runs on every view, and always counts the present. */
export function needsCount(set) {
  let known;
  function draw({ questions, jobs, nodes }, moreNodes) {
    const titles = new Map([
      ...(questions ?? []).map((question) => [question.id, `${question.agent_name ?? "A job"} ${asks(question)}`]),
      ...(jobs ?? []).map((job) => [failureKey(job), `Job ${job.key ?? job.job_id} failed`]),
      ...(nodes ?? []).map((node) => [node.id, `Node ${node.name} is not ready`]),
    ]);
    set(titles.size + moreNodes);
    const news = known && notifying() && !document.hasFocus() ? [...titles].filter(([key]) => !known.has(key)) : [];
    if (news.length > mostAtOnce) notify("many", `${news.length} things need you`);
    else news.forEach(([key, title]) => notify(key, title));
    known = titles;
  }
  return { ...followNeeds(get, draw, Date.now), background: notifying };
}

async function turnOn() {
  if (!isSecureContext) throw new Error("A browser shows notifications only for a page on https or localhost.");
  if ((await Notification.requestPermission()) !== "granted") throw new Error("The browser has not allowed them for this site.");
  notify("on", "Notifications are on"); // Some phones grant the permission and refuse this.
  localStorage.setItem(wantedKey, "on");
}

export function notifySwitch() {
  async function onclick() {
    if (notifying()) localStorage.removeItem(wantedKey);
    else await turnOn().catch((error) => toast(`Notifications stay off. ${error.message}`, "bad"));
    control.setAttribute("aria-checked", notifying());
  }
  const control = h("button", { type: "button", class: "switch", role: "switch", "aria-checked": String(notifying()), onclick }, "Notify me");
  return "Notification" in globalThis && control;
}
