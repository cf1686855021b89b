import { get } from "../api.js";
import { h } from "../dom.js";
import { button, checkbox, field } from "../parts.js";
import { may } from "../session.js";
import { invokeDialog } from "./invoke.js";

/** The button that releases an agent, or cancels a spawn that has none yet, given as {spawn_id, name}. */
export function releaseButton(agent) {
  if (!may("release") || agent.exit) return null;
  if (agent.spawn_id) return button("Cancel", `cancel ${agent.spawn_id}`, () => openCancel(agent));
  return agent.node_id && button("Release", `release ${agent.id}`, () => openRelease(agent));
}

// Both go by id, so that they cannot hit a later launch of the same name.

function openRelease(agent) {
  invokeDialog({
    title: `Release ${agent.name}`,
    about: `Its process on ${agent.node_name} is asked to stop, and is killed if it has not within 10 seconds.`,
    fields: [
      field("Reason", h("input", { name: "reason", autocomplete: "off" }), "Optional. It is recorded with the exit."),
      checkbox("force", "Force", "Free the name now, with no proof that the process is gone."),
    ],
    verb: "Release",
    tone: "danger",
    path: "agents/release",
    input: (form) => ({ agent_id: agent.id, reason: form.reason.trim() || undefined, force: Boolean(form.force) }),
    success,
  });
}

function openCancel({ name, spawn_id }) {
  invokeDialog({
    title: `Cancel the spawn of ${name}`,
    about: "If it has started meanwhile, its process is stopped.",
    verb: "Cancel the spawn",
    tone: "danger",
    path: "agents/release",
    input: () => ({ spawn_id }),
    success,
  });
}

async function success({ agent_id: id, name, confirmed }) {
  const [released, named] = await Promise.all([id && get(`agents/${id}`), get("agents", { name, limit: 1 })]);
  const reused = named.data?.length > 0 ? ` The name ${name} now belongs to a later launch, which was not touched.` : "";
  if (!id && confirmed) return ["good", "Cancelled", `No process of this spawn is running.${reused}`];
  if (confirmed || released?.data.proved_gone) return ["good", "Released", `The process is gone.${reused}`];
  const owed = !id || released.data.stop_owed ? ", and is stopped when its node can be told" : "";
  return ["warn", "Released without proof", `The process may still be running${owed}.${reused}`];
}
