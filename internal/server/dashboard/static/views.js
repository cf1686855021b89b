// The views, in the order of their tabs. docs/dashboard.md says what a view is.
//
//   name   is its address: #/name shows list(), and #/name/subject shows item(subject)
//   label  is its tab. One with no tab may light another's with under
//   badge  watches a number for its tab and for the page's title

import { needsCount } from "./needs/notify.js";
import { agentPage } from "./views/agent.js";
import { agents } from "./views/agents.js";
import { invocations } from "./views/invocations.js";
import { job, workflow } from "./views/job.js";
import { jobs, workflows } from "./views/jobs.js";
import { needs } from "./views/needs.js";
import { nodes } from "./views/nodes.js";
import { timeline } from "./views/timeline.js";
import { webhook, webhooks } from "./views/webhooks.js";
import { why } from "./views/why.js";

export const views = [
  { name: "needs", label: "Needs you", list: needs, badge: needsCount },
  { name: "nodes", label: "Nodes", list: nodes },
  { name: "agents", label: "Agents", list: agents, item: agentPage },
  { name: "jobs", label: "Jobs", list: jobs, item: job },
  { name: "workflows", under: "jobs", list: workflows, item: workflow },
  { name: "invocations", label: "Invocations", list: invocations },
  { name: "timeline", label: "Timeline", list: timeline },
  { name: "webhooks", label: "Webhooks", list: webhooks, item: webhook },
  { name: "why", item: why },
];
