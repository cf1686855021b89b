// The panels beside an agent's turns: what it uses, where it runs, and its family.

import { h } from "../dom.js";
import { activityState, agentState, duration, number } from "../format.js";
import { agentLink, ago, badge, chips, code, facts, labelChips, panel, whyLink } from "../parts.js";
import { dollars, megabytes } from "../results.js";

const aside = (text) => text && h("span", { class: "muted" }, " ", text);

/** What a running agent is doing, or else its status. */
export const stateOf = (agent) => (agent.status === "active" && activityState(agent)) || agentState(agent);

export function usePanel({ exit, resources }, turns, limits = {}) {
  // The exit has the sum of every turn. Until then, only those that are listed can be added up.
  const total = (name) => (exit ? exit.usage?.[name] : turns.latest.reduce((sum, turn) => sum + (turn.usage?.[name] ?? 0), 0)) ?? 0;
  const partly = !exit && turns.count > turns.latest.length && aside(`in the last ${turns.latest.length} turns`);
  const [cpuMs, memory] = exit ? [exit.usage?.cpu_ms, exit.usage?.peak_memory_mb] : [resources?.cpu_ms, resources?.memory_mb];
  const rows = {
    Processor: cpuMs != null && (resources ? [`${resources.cpu_percent}%`, aside(`${duration(cpuMs)} so far`)] : duration(cpuMs)),
    Memory: memory != null && [megabytes(memory), exit && aside("at most"), aside(limits.max_memory_mb && `of ${megabytes(limits.max_memory_mb)} allowed`)],
    Tokens: total("input_tokens") + total("output_tokens") > 0 && [`${number(total("input_tokens"))} in, ${number(total("output_tokens"))} out`, partly],
    Cost: total("cost_usd") > 0 && [dollars(total("cost_usd")), partly],
    Ran: exit && duration(exit.ran_ms),
    "May run": limits.max_run_ms && duration(limits.max_run_ms),
    "May idle": limits.max_idle_ms && duration(limits.max_idle_ms),
  };
  return Object.values(rows).some(Boolean) && panel("Resources", facts(rows));
}

export const detailsPanel = (agent) =>
  panel("Details", facts({
    Node: whyLink(agent.node_id, agent.node_name),
    Harness: agent.harness && chips([agent.harness]),
    Labels: agent.labels && labelChips(agent.labels),
    Worktree: agent.worktree && `${agent.worktree.repo}/${agent.worktree.name}`,
    Started: ago(agent.created_at),
    Exited: ago(agent.exited_at),
    Process: agent.pid,
    Spawn: agent.invocation_id && code(whyLink(agent.invocation_id)),
    Log: code(agent.log_path ?? agent.exit?.log_path),
  }));

const relative = (agent) => h("li", { "data-key": agent.id }, agentLink(agent.id, agent.name), badge(stateOf(agent)));

/** children is a page of the list of agents. */
export function familyPanel(agent, parent, children) {
  if (!agent.parent_id && !children.data.length) return null;
  return panel("Family", facts({
    Parent: agent.parent_id && [
      h("ul", { class: "family" }, parent ? relative(parent) : h("li", {}, code(agent.parent_id))),
      agent.owned && h("span", { class: "muted" }, "This agent ends with it."),
    ],
    Children: children.data.length > 0 && [
      h("ul", { class: "family" }, children.data.map(relative)),
      children.next && h("span", { class: "muted" }, "There may be more."),
    ],
  }));
}
