// Draws a workflow as a graph. The stylesheet places the jobs, across or down, and the edges are measured to fit.

import { h, show, svg } from "../dom.js";
import { duration } from "../format.js";
import { age, badge } from "../parts.js";
import { layers } from "./layers.js";
import { progress, workState } from "./parts.js";

const waits = { needs: "for its needs", backoff: "to try again", group: "for its group", node: "for a node" };

function summary(job) {
  const last = job.attempts.at(-1);
  if (job.status === "waiting" || !last) return waits[job.wait_reason];
  const took = last.ended_at ? duration(Date.parse(last.ended_at) - Date.parse(last.started_at)) : age(last.started_at);
  return [last.attempt > 1 && `attempt ${last.attempt} · `, took];
}

/** choose is called with the id of the job that is pressed. */
export function graph(choose) {
  const edges = svg("svg", { class: "edges", "aria-hidden": "true" });
  const places = h("div", { class: "layers", role: "group", "aria-label": "Jobs, each after those that it needs" });
  const footer = h("footer", {});
  const element = h("section", { class: "card graph" }, h("div", {}, edges, places), footer);
  let arranged = [];

  function drawEdges() {
    const across = getComputedStyle(places).flexDirection === "row";
    const origin = places.getBoundingClientRect();
    const boxes = new Map([...places.querySelectorAll("[data-key]")].map((place) => [place.dataset.key, place.getBoundingClientRect()]));
    // A point is [along the flow, across it], so that one formula serves both directions.
    const point = (key, end) => {
      const { x, y, width, height } = boxes.get(key);
      return across ? [x - origin.x + end * width, y - origin.y + height / 2] : [y - origin.y + end * height, x - origin.x + width / 2];
    };
    const at = (along, side) => (across ? `${along} ${side}` : `${side} ${along}`);
    const path = (from, { key, job }) => {
      const [[a, s], [b, t]] = [point(from, 1), point(key, 0)];
      const end = job ? `M${at(b - 6, t - 4)}L${at(b - 1, t)}L${at(b - 6, t + 4)}` : `L${at(...point(key, 1))}`;
      return svg("path", { d: `M${at(a, s)}C${at((a + b) / 2, s)} ${at((a + b) / 2 - 4, t)} ${at(b - 7, t)}L${at(b - 1, t)}${end}` });
    };
    show(edges, arranged.flat().map((place) => place.from.map((from) => path(from, place))));
  }
  const layout = new ResizeObserver(drawEdges);
  layout.observe(places);

  const tile = (job, chosen) =>
    h("button", { type: "button", class: `tile ${workState(job)[1]}`, "data-key": job.job_id, "aria-pressed": String(job.job_id === chosen), onclick: () => choose(job.job_id) },
      h("strong", {}, job.name), " ", h("span", {}, badge(workState(job)), " ", h("small", { class: "muted" }, summary(job))),
      job.needs && h("span", { class: "unseen" }, `. It needs ${job.needs.map((need) => need.name).join(", ")}.`));

  return {
    element,
    set(workflow, chosen) {
      arranged = layers(workflow.jobs);
      show(footer, progress(workflow));
      show(places, arranged.map((layer) =>
        h("div", { class: "layer" }, layer.map(({ key, job }) => (job ? tile(job, chosen) : h("span", { class: "passage", "data-key": key }))))));
      drawEdges();
    },
    close: () => layout.disconnect(),
  };
}
