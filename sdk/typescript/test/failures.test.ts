// The table of failures is the Go client's too, so the two cannot come to differ.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { Muster, MusterError } from "../src/index.js";

interface Answer {
  hang_up?: boolean;
  cut_short?: boolean;
  silent?: boolean;
  refuse?: string;
  retry_after_ms?: number;
  proxy?: number;
  headers?: Record<string, string>;
  data?: unknown;
}

interface Case {
  name: string;
  call: "spawn" | "agent" | "run_job" | "follow";
  servers: Answer[][];
  try_once?: boolean;
  want_code: string;
  want_requests: number;
  want_sequences?: number[];
  want_after?: string;
}

type Seen = { method: string | undefined; url: string | undefined; key: unknown; body: string };

function serve(answer: Answer, response: ServerResponse): void {
  if (answer.hang_up) {
    response.destroy();
  } else if (answer.cut_short) {
    response.writeHead(200, { "content-length": "1000" }).write('{"ok":true', () => response.destroy());
  } else if (answer.refuse) {
    const error = { code: answer.refuse, message: "scripted", retryable: false, retry_after_ms: answer.retry_after_ms };
    response.writeHead(409).end(JSON.stringify({ ok: false, error }));
  } else if (answer.proxy) {
    response.writeHead(answer.proxy, answer.headers).end("<html>");
  } else if (!answer.silent) {
    response.end(JSON.stringify({ ok: true, data: answer.data }));
  }
}

/** Starts a server that gives these answers in turn, and then the last for ever. */
async function play(t: TestContext, answers: Answer[], seen: Seen[], onRequest = () => {}): Promise<string> {
  let count = 0;
  const server = createServer(async (request, response) => {
    seen.push({
      method: request.method,
      url: request.url,
      key: request.headers["idempotency-key"],
      body: await text(request),
    });
    serve(answers[Math.min(count++, answers.length - 1)] as Answer, response);
    onRequest();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  if (answers.length > 0) return `http://127.0.0.1:${port}`;
  // The port of a connection's near end refuses connections, and nobody else can listen on it.
  const held = connect(port, "127.0.0.1").on("error", () => {});
  await once(held, "connect");
  return `http://127.0.0.1:${held.localPort}`;
}

const worker = { name: "w1", harness: "sh" };
const cases: Case[] = JSON.parse(
  readFileSync(new URL("../../../../client/testdata/failures.json", import.meta.url), "utf8"),
);

for (const row of cases) {
  test(row.name, async (t) => {
    const seen: Seen[] = [];
    const url = await Promise.all(row.servers.map((answers) => play(t, answers, seen)));
    const muster = new Muster({ url, retryForMs: row.try_once ? 0 : undefined });
    const sequences: number[] = [];
    const calls = {
      spawn: () => muster.spawn(worker),
      agent: () => muster.agent(worker.name),
      run_job: () => muster.runJob({ spawn: worker }),
      follow: async () => {
        for await (const event of muster.events()) sequences.push(Number(event.sequence));
      },
    };
    const code = await calls[row.call]().then(
      () => "",
      (error) => (error instanceof MusterError ? error.code : Promise.reject(error)),
    );

    assert.equal(code, row.want_code);
    assert.equal(seen.length, row.want_requests);
    assert.deepEqual(sequences, row.want_sequences ?? []);
    for (const change of seen.filter(({ method }) => method === "POST")) {
      assert.ok(change.key);
      assert.deepEqual(change, seen[0]);
    }
    if (row.want_after) assert.match(seen.at(-1)?.url ?? "", new RegExp(`after=${row.want_after}`));
  });
}

test("an abort is the caller's own reason, unless the call may have taken effect", async (t) => {
  let ending = new AbortController();
  const muster = new Muster({ url: await play(t, [{ silent: true }], [], () => ending.abort("enough")) });
  await assert.rejects(muster.agent("w1", { signal: ending.signal }), (reason) => reason === "enough");
  await assert.rejects(muster.spawn(worker, { signal: ending.signal }), (reason) => reason === "enough");
  ending = new AbortController();
  await assert.rejects(muster.spawn(worker, { signal: ending.signal }), { code: "outcome_unknown", cause: "enough" });
});

test("a bad configuration is refused without its secrets", () => {
  const urls = ["localhost:7420", "nats://127.0.0.1:4222", "http://", "https://me:secret@example.com"];
  for (const config of [...urls.map((url) => ({ url })), { token: "secret\nsecret" }]) {
    assert.throws(
      () => new Muster(config),
      (error: MusterError) => error.code === "invalid_request" && !error.message.includes("secret"),
    );
  }
});
