// The words for states and statuses.

import { h } from "../dom.js";

const STATUSES = {
  optimal: ["good", "Proved optimal"],
  stationary: ["good", "At a stationary point"],
  iteration_limit: ["warn", "Out of iterations"],
  time_limit: ["warn", "Out of time"],
  stalled: ["warn", "No more progress"],
  cancelled: ["plain", "Cancelled"],
  diverged: ["bad", "The steps blew up"],
  infeasible: ["bad", "The constraints conflict"],
  no_minimizer: ["warn", "There is no best fit"],
  queued: ["busy", "Waiting for a worker"],
  running: ["busy", "Solving"],
  finished: ["good", "Finished"],
  failed: ["bad", "Failed"],
};

export const statusOf = (job) => job.result?.status ?? job.state;

export const badge = (status) =>
  h("span", { class: `badge ${STATUSES[status][0]}` }, status.replace("_", " "));

export const headline = (status) => STATUSES[status][1];

/** The card at the top of a job or study, which says how it stands. */
export function verdict(status, title, ...body) {
  const attributes = { class: `card verdict ${STATUSES[status][0]}`, "aria-label": "Outcome" };
  const node = h("section", attributes, h("h2", {}, title), body);
  // Each poll makes a new card, whose spinner goes on from where the last one's was.
  node.style.setProperty("--began", `${-performance.now()}ms`);
  return node;
}
