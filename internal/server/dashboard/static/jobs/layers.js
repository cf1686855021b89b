// Arranges a workflow's jobs in layers, so that each job comes after those that it needs. It knows nothing of the page.

/**
 * Returns an array of layers, each an array of {key, job, from}, where from has the keys of the previous layer that lead
 * to it. An edge that skips a layer gets a place there with no job, so that it is not drawn behind one. A need that
 * follows from the job's other needs gets no edge.
 */
export function layers(jobs) {
  const byID = new Map(jobs.map((job) => [job.job_id, job]));
  const [out, placed, lanes] = [[], new Map(), new Set()];
  const put = (depth, place) => (out[depth] ??= []).push(place);

  /** Returns the key by which an edge from a job arrives in a layer. */
  function reach(source, depth) {
    let key = source.id;
    for (let at = source.depth + 1; at <= depth; at++) {
      const lane = `${source.id} ${at}`;
      if (!lanes.has(lane)) put(at, { key: lane, from: [key] });
      lanes.add((key = lane));
    }
    return key;
  }

  function place(job) {
    if (placed.has(job.job_id)) return placed.get(job.job_id);
    const needs = (job.needs ?? []).filter((need) => byID.has(need.job_id)).map((need) => place(byID.get(need.job_id)));
    // Sets of jobs are bits, as 500 jobs may each need all those before them.
    const indirect = needs.reduce((all, need) => all | need.ancestors, 0n);
    const depth = Math.max(0, ...needs.map((need) => need.depth + 1));
    put(depth, { key: job.job_id, job, from: needs.filter((need) => !(need.bit & indirect)).map((need) => reach(need, depth - 1)) });
    const entry = { id: job.job_id, depth, bit: 1n << BigInt(placed.size), ancestors: needs.reduce((all, need) => all | need.bit, indirect) };
    placed.set(job.job_id, entry);
    return entry;
  }
  jobs.forEach(place);

  // Edges cross less if each place is near the mean of those that lead to it.
  for (let depth = 1; depth < out.length; depth++) {
    const position = new Map(out[depth - 1].map(({ key }, i) => [key, i]));
    const mean = ({ from }) => from.reduce((sum, key) => sum + position.get(key), 0) / from.length;
    out[depth].sort((a, b) => mean(a) - mean(b));
  }
  return out;
}
