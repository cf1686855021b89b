// The protocol's own TypeScript client calls `muster mcp`, and checks each result against the tool's schema.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { live, script } from "./fleet.js";

interface Result {
  status?: string;
  handle?: string;
  result?: string;
  next_offset?: number;
  confirmed?: boolean;
  question?: { id: string };
  error?: { code: string };
  rows?: { id?: string; name?: string; harnesses?: string[] }[];
  state?: string;
  text?: string;
}

async function host(t: TestContext, token = process.env.MUSTER_TOKEN) {
  const client = new Client({ name: "test", version: "1" });
  const env = { MUSTER_URL: String(process.env.MUSTER_URL), MUSTER_TOKEN: String(token) };
  await client.connect(new StdioClientTransport({ command: String(process.env.MUSTER_BIN), args: ["mcp"], env }));
  t.after(() => client.close());
  const { tools } = await client.listTools();
  assert.ok(tools.every((tool) => tool.outputSchema));
  const uncalled = new Set(tools.map(({ name }) => name));
  const call = async (name: string, input: object, onprogress = () => {}) => {
    uncalled.delete(name);
    const reply = await client.callTool({ name, arguments: { ...input } }, undefined, {
      onprogress,
      timeout: live.timeout,
    });
    const result = reply.structuredContent as Result;
    assert.equal(Boolean(reply.isError), Boolean(result?.error), JSON.stringify(reply));
    return result;
  };
  return { call, uncalled };
}

test("every tool can be called", live, async (t) => {
  const { call, uncalled } = await host(t);
  assert.ok((await call("nodes", {})).rows?.[0]?.harnesses?.includes("parrot"));
  assert.equal(
    (await call("spawn", { name: "job_bird", harness: "parrot", stable_ms: 0, labels: { suite: "mcp" } })).confirmed,
    true,
  );
  assert.equal((await call("agents", { labels: { suite: "mcp" } })).rows?.[0]?.name, "job_bird");

  const asked = await call("prompt", { agent: "job_bird", text: "ask first" });
  assert.equal(asked.status, "pending");
  assert.ok((await call("questions", {})).rows?.some(({ id }) => id === asked.question?.id));
  assert.equal((await call("answer", { question_id: asked.question?.id, answer: "allow" })).status, "completed");
  assert.equal((await call("wait", { handle: asked.handle })).result, "heard ask first");
  assert.equal((await call("wait", { handle: "job_bird" })).result, "heard ask first");
  assert.match((await call("logs", { agent: "job_bird" })).text ?? "", /ask first/);
  assert.equal((await call("release", { agent: "job_bird" })).confirmed, true);
  assert.ok((await call("why", { subject: "job_bird" })).state);

  let progress = 0;
  const slow = await call("run_job", { ...script("sleep 600"), wait_seconds: 3 }, () => progress++);
  assert.ok(slow.status === "pending" && progress > 0);
  assert.equal((await call("cancel_job", { job: slow.handle })).status, "cancelled");
  assert.deepEqual([...uncalled], []);
});

test("a long result comes in parts, and a failure is a typed error", live, async (t) => {
  const { call } = await host(t);
  let part = await call("run_job", script('yes €| head -n 15000 | tr -d "\\n" >"$MUSTER_RESULT"'));
  let whole = part.result;
  for (; part.next_offset; whole = `${whole}${part.result}`) {
    assert.ok(Buffer.byteLength(part.result ?? "") <= 16 << 10);
    part = await call("wait", { handle: part.handle, offset: part.next_offset });
  }
  assert.equal(whole, "€".repeat(15000));

  assert.equal(
    (await call("spawn", { ...script("exit 7"), name: "brief", stable_ms: 50_000 })).error?.code,
    "spawn_failed",
  );
  assert.equal((await call("run_job", { ...script("exit 7"), key: "fails" })).status, "failed");
  assert.equal((await call("wait", { handle: "fails" })).error?.code, "attempt_failed");
  await call("spawn", {
    ...script('trap "exit 0" TERM; sleep 600 & wait'),
    name: "late",
    stable_ms: 0,
    max_run_ms: 1000,
  });
  assert.equal((await call("wait", { handle: "late" })).status, "failed");
  assert.equal((await call("release", { agent: "nobody" })).error?.code, "agent_not_found");
  assert.equal((await call("logs", { agent: "nobody" })).error?.code, "agent_not_found");
});

test("an observer is offered only what its scopes allow", live, async (t) => {
  assert.deepEqual([...(await host(t, process.env.OBSERVER_TOKEN)).uncalled].sort(), ["agents", "wait", "why"]);
});
