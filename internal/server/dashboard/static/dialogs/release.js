import { h } from "../dom.js";
import { button, checkbox, field } from "../parts.js";
import { may } from "../session.js";
import { invokeDialog } from "./invoke.js";

export const releaseButton = (agent) =>
  may("release") && agent.node_id && !agent.exit && button("Release", `release ${agent.id}`, () => openRelease(agent));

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
    // By id, so that it cannot hit a later agent of the same name.
    input: (form) => ({ agent_id: agent.id, reason: form.reason.trim() || undefined, force: Boolean(form.force) }),
    success: (output) =>
      output.confirmed
        ? ["good", "Released", `The process is gone, and the name ${output.name} is free.`]
        : ["warn", "Released without proof", "The name is free. The process may still be running, and is stopped when its node can be told."],
  });
}
