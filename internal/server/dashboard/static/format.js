// Turns values into words.

import { moment, now } from "./route.js";

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Turns a code such as "node_lost" into "Node lost". */
export const words = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  return roughly(ms);
}

export function roughly(ms) {
  const s = Math.floor(ms / 1000);
  if (s < 120) return `${s} s`;
  if (s < 2 * 3600) return `${Math.floor(s / 60)} min`;
  if (s < 2 * 86400) return `${Math.floor(s / 3600)} h`;
  return `${Math.floor(s / 86400)} d`;
}

export function relative(time) {
  const ms = now() - Date.parse(time);
  if (Math.abs(ms) < 2000) return "just now";
  return ms > 0 ? `${roughly(ms)} ago` : `in ${roughly(-ms)}`;
}

// toLocaleTimeString would build this again for each of a timeline's thousand bars.
const clockFormat = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
export const clock = (time) => clockFormat.format(new Date(time));

export const dateAndTime = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** The label and tone of an agent's status, or of the way it ended. */
export function agentState({ status, exit, proved_gone }) {
  if (!exit) return [words(status), { active: "good", unreachable: "warn" }[status] ?? "busy"];
  if (!exit.confirmed && !proved_gone) return [words(exit.reason), "warn"];
  return [words(exit.reason), ["completed", "released", "deregistered", "owner_exited"].includes(exit.reason) ? "quiet" : "bad"];
}

/** The label and tone of what a running agent is doing, or null if that is not known. */
export const activityState = ({ activity }) =>
  ({ working: ["Working", "good"], idle: ["Idle", "quiet"], blocked: ["Blocked", "warn"] })[activity?.state] ?? null;

/** A server that has just started takes a node's status from the log, before it has heard from the node. */
export const awaitsLink = (node) => node.status === "online" && !node.last_heartbeat_at && !moment();

export function nodeState(node) {
  if (awaitsLink(node)) return ["Not linked yet", "warn"];
  if (node.ready) return ["Ready", "good"];
  const tone = { offline: "bad", drained: "quiet", retiring: "quiet", provisioning: "busy" }[node.reason];
  return [words(node.reason ?? node.status), tone ?? "warn"];
}

export function invocationState({ status, output }) {
  if (status === "completed" && output?.confirmed === false) return ["Unconfirmed", "warn"];
  if (status === "pending") return ["Waiting", "busy"];
  return [words(status), { completed: "good", failed: "bad" }[status] ?? "busy"];
}

export function exitSummary({ exit, stop_owed, proved_gone }) {
  const status = exit.signal ? `Signal ${exit.signal}` : exit.exit_code != null ? `Exit status ${exit.exit_code}` : "Left";
  const unproved = stop_owed ? "it may still be running, and its node owes a stop" : "it may still be running";
  const doubt = !exit.confirmed && (proved_gone ? "its node has since proved that it is gone" : unproved);
  return [`${status} after ${duration(exit.ran_ms)}`, doubt, exit.release_reason, exit.detail].filter(Boolean).join(" · ");
}

export const harnesses = (node) =>
  (node.capabilities ?? []).filter((c) => c.name.startsWith("spawn:")).map((c) => c.name.slice("spawn:".length));
