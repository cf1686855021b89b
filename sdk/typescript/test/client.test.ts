import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { cursorOf, Muster, type MusterError, verifyWebhook } from "../src/index.js";
import { live, script } from "./fleet.js";

const muster = new Muster();

test("a spawn and a release give their proof, and events resume by cursor", live, async () => {
  const { cursor } = await muster.agents();
  const input = { ...script("sleep 600"), name: "sleeper", stable_ms: 0, labels: { suite: "client" } };
  const spawned = await muster.spawn(input, { idempotencyKey: "once" });
  assert.equal((await muster.spawn(input, { idempotencyKey: "once" })).agent_id, spawned.agent_id);
  assert.deepEqual(
    (await muster.agents({ labels: input.labels })).items.map(({ name }) => name),
    ["sleeper"],
  );
  await assert.rejects(muster.agents({ labels: {} }), { code: "invalid_request" });
  await assert.rejects(muster.jobs({ workflow: "" }), { code: "invalid_request" });
  await assert.rejects(muster.events({ types: [] }).next(), { code: "invalid_request" });
  const released = await muster.release("sleeper");
  assert.ok(spawned.confirmed && released.confirmed && released.process_absent);

  const first = await muster.events({ after: cursor, agent: spawned.agent_id, types: ["agent.*"] }).next();
  assert.equal(first.value?.type, "agent.registered");
  for await (const event of muster.events({
    after: cursorOf(first.value),
    agent: spawned.agent_id,
    types: ["agent.registered", "agent.exited"],
  })) {
    assert.equal(event.type === "agent.exited" && event.data.reason, "released");
    break;
  }
});

test("a spawn that dies gives its status and its log", live, async () => {
  const error: MusterError = await muster
    .spawn({ ...script("echo oops; exit 7"), name: "dies", stable_ms: 50_000 })
    .catch((error) => error);
  assert.deepEqual([error.code, error.failure.exit_code, error.failure.log_tail?.trim()], ["spawn_failed", 7, "oops"]);
  assert.equal((await muster.waitExit("dies")).exit_code, 7);
});

test("a prompt waits for its question's answer, and returns the turn's result", live, async () => {
  await muster.spawn({ harness: "parrot", name: "polly", stable_ms: 0 });
  const turn = muster.prompt("polly", "ask first");
  for await (const { data } of muster.events({ agent: "polly", types: ["agent.activity.changed"] })) {
    if (!data.question) continue;
    assert.ok((await muster.questions()).items.some(({ id }) => id === data.question?.id));
    await muster.answer(data.question.id, "allow");
    await assert.rejects(muster.answer(data.question.id, "deny"), { code: "question_gone" });
    break;
  }
  assert.equal((await turn).result, "heard ask first");
  assert.equal((await muster.interrupt("polly")).interrupted, false);
  await muster.release("polly");
});

test("a key gives the same job, and an abort ends only the wait", live, async () => {
  const job = { key: "pid", spawn: script('printf $$ >"$MUSTER_RESULT"') };
  const first = await muster.runJob(job);
  assert.match(first.result ?? "", /^\d+$/);
  assert.equal((await muster.runJob(job)).result, first.result);

  await muster.submitJob({ key: "long", spawn: script("sleep 600") });
  await assert.rejects(muster.waitJob("long", { signal: AbortSignal.timeout(200) }));
  assert.match((await muster.job("long")).status, /waiting|running/);
  await muster.cancelJob("long");
  await assert.rejects(muster.waitJob("long"), (error: MusterError) => error.accepted.job?.status === "cancelled");
});

test("a workflow names the job that failed, and a retry runs that again", live, async () => {
  const jobs = [
    { key: "flaky", spawn: script('[ -e "$HOME/flaked" ] || { touch "$HOME/flaked"; exit 1; }') },
    { key: "after", needs: ["flaky"], spawn: script("true") },
  ];
  await assert.rejects(muster.runWorkflow({ key: "flow", jobs }), /job flaky/);
  await muster.retryWorkflow("flow");
  assert.equal((await muster.waitWorkflow("flow")).counts.completed, 2);
});

test("a real webhook is verified, and an altered one is not", live, async (t) => {
  const receiver = createServer();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close().closeAllConnections());
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const created = await fetch(`${process.env.MUSTER_URL}/v1/subscriptions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.MUSTER_TOKEN}` },
    body: JSON.stringify({ url, events: ["identity.registered"], format: "cloudevents" }),
  });
  const { secret } = ((await created.json()) as { data: { secret: string } }).data;
  const arrived = once(receiver, "request");
  await fetch(`${process.env.MUSTER_URL}/v1/agents`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.MUSTER_TOKEN}` },
    body: JSON.stringify({ name: "hooked", persona: "é 🙂 <b>" }),
  });
  const [request, response] = await arrived;
  const body = await buffer(request);
  response.end();

  const event = verifyWebhook(secret, body, request.headers);
  assert.equal(event.type === "identity.registered" && event.data.persona, "é 🙂 <b>");
  assert.throws(() => verifyWebhook(secret, `${body} `, request.headers), { code: "unauthorized" });
});
