// The factory of examples/factory, in TypeScript: node factory.js T1 T2 T3
//
// It keeps no state. Every step is a job with a key, so when it is killed and started again
// it runs from the top, gets the results that it had before, and carries on where it was.
import { Muster } from "@muster/client";

const muster = new Muster();

async function ship(ticket: string): Promise<string> {
  const run = async (step: string, harness: string, task: string, group = "agents", group_limit = 6) => {
    const spawn = { harness, task, worktree: { repo: "app", name: ticket }, max_run_ms: 30 * 60_000 };
    const job = await muster.runJob({ key: `${ticket}/${step}`, spawn, attempts: 5, group, group_limit });
    console.log(ticket, step, job.status, job.result);
    return job.result ?? "";
  };
  let task = `Fix ${ticket}, and commit.`;
  for (let round = 1; round <= 3; round++) {
    const summary = await run(`implement-${round}`, "claude", task);
    const brief = `Review this branch. Begin with LGTM if it can be merged. Its author says: ${summary}`;
    const review = await run(`review-${round}`, "codex", brief);
    if (review.startsWith("LGTM")) return run("merge", "merge", "", "main-branch", 1);
    task = `Address this review of your fix for ${ticket}, and commit: ${review}`;
  }
  throw new Error(`${ticket} did not pass its review in three rounds`);
}

await Promise.all(process.argv.slice(2).map(ship));
