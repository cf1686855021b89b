// The views, in the order of their tabs. docs/dashboard.md says what a view is.
//
//   name   is its address: #/name shows list(), and #/name/subject shows item(subject)
//   label  is its tab. One with no tab may light another's with under
//   badge  watches a number for its tab and for the page's title

import { agents } from "./views/agents.js";
import { invocations } from "./views/invocations.js";
import { nodes } from "./views/nodes.js";
import { timeline } from "./views/timeline.js";
import { webhooks } from "./views/webhooks.js";
import { why } from "./views/why.js";

export const views = [
  { name: "nodes", label: "Nodes", list: nodes },
  { name: "agents", label: "Agents", list: agents, item: why },
  { name: "invocations", label: "Invocations", list: invocations },
  { name: "timeline", label: "Timeline", list: timeline },
  { name: "webhooks", label: "Webhooks", list: webhooks, item: webhooks },
  { name: "why", item: why },
];
