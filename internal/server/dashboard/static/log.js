// An agent's whole log, read from its node. It opens at its end, and follows it.

import { get } from "./api.js";
import { h, show } from "./dom.js";
import { number } from "./format.js";
import { button, note } from "./parts.js";

/** The most that the server gives in one answer. */
const chunkBytes = 64 << 10;
/** A log that has grown by more than this many chunks is opened at its end again, and one that is followed keeps this many. */
const mostChunks = 16;

/** load(tail) reads what is new. tail is the end that the exit recorded, to show if the node cannot be asked. */
export function logPanel(agentID) {
  const read = async (offset) => (await get(`agents/${encodeURIComponent(agentID)}/logs`, { offset })).data;
  const text = h("pre", {});
  const box = h("div", { class: "log", tabindex: 0, role: "group", "aria-label": "Output" }, text);
  const footer = h("footer", {});
  let chunks = [];
  let tail, problem, dropped, whole;
  let turn = Promise.resolve();

  /** Runs one read at a time, and draws its outcome. */
  const inTurn = (step) => (turn = turn.then(step).then(() => (problem = null), (error) => (problem = error.message)).then(draw));

  async function readOn() {
    if (chunks.at(-1)?.ended) return;
    for (let n = 0; chunks.length > 0 && n < mostChunks; n++) {
      const last = chunks.at(-1);
      let chunk = await read(last.next);
      if (chunk.offset !== last.next) break;
      if (chunk.next === chunk.offset) return void (last.ended = chunk.ended);
      // The server draws each answer on a new screen, so output that moves the cursor must be read with what came before.
      if (last.next - last.offset < chunkBytes) {
        chunk = await read(last.offset);
        chunks.pop();
      }
      chunks.push(chunk);
      while (!whole && box.scrollTop === 0 && chunks.length > 1 && chunk.next - chunks[1].offset > mostChunks * chunkBytes) chunks.shift();
      if (chunk.next - chunk.offset < chunkBytes) return;
    }
    chunks = [await read(-chunkBytes)];
  }

  /** Reads sixteen times as far back, so that a few steps reach the start of any log. */
  async function readEarlier() {
    const end = chunks.at(-1).next;
    const from = Math.max(0, end - mostChunks * Math.max(chunkBytes, end - chunks[0].offset));
    const all = [await read(from)];
    while (all.at(-1).next < end && all.at(-1).next > all.at(-1).offset) all.push(await read(all.at(-1).next));
    [chunks, dropped, whole] = [all, all[0].offset > from, true];
  }

  function draw() {
    const start = chunks[0]?.offset ?? 0;
    const output = chunks.length > 0 ? chunks.map((chunk) => chunk.text) : [tail];
    show(text, output.some(Boolean) ? output : !problem && note("It has printed nothing."));
    box.hidden = !text.firstChild;
    const earlier = `${number(Math.ceil(start / 1024))} KiB`;
    show(footer,
      problem && note(`${tail && !chunks.length ? "This is only the end that its exit recorded. " : ""}The log cannot be read: ${problem}`),
      start > 0 && (dropped ? note(`Its node has dropped the first ${earlier}.`) : [note(`${earlier} came before this.`), button("Load earlier", "earlier", () => inTurn(readEarlier))]));
    footer.hidden = !footer.firstChild;
  }

  footer.hidden = true;
  return {
    element: h("section", { class: "card panel" }, h("h2", {}, "Log"), box, footer),
    load: (recorded) => ((tail = recorded), inTurn(readOn)),
  };
}
