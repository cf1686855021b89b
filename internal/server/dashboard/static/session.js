// Who is signed in, and so which controls to offer. The server decides what is allowed.

import { get, token } from "./api.js";
import { moment } from "./route.js";

let self = {};

/** What the server has said of this tab's token. */
export const me = () => self;

export async function identify() {
  self = {};
  self = { workspace_name: (await get("workspace")).data.name };
}

/** Says whether to offer a control: "spawn", "release", "steer", "answer", "jobs", "webhooks" or "drain". Nothing can be done to the past. */
export const may = (what) => !moment() && (token()?.startsWith("rk_") || (token()?.startsWith("at_") && what !== "drain"));

/** Says whether this token's feed has every event of these types. */
export const hearsAll = () => !token()?.startsWith("ot_");
