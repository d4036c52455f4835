// What the views of a job and of a study share: a heading, cancel and delete, and polling.

import { call } from "../api.js";
import { caption } from "../captions.js";
import { announce, attempt, button, failure, fill, h, heading } from "../dom.js";
import { shortId } from "../format.js";
import { headline, statusOf } from "./status.js";

const POLL_SECONDS = 0.25;
const RETRY_MILLISECONDS = 1000;
const PASSING = [0, 502, 503, 504];

/** Lays out `view` with `body`, and calls `update` with each state of the job until it is done. */
export async function follow({ view, route, id, noun, body, update, signal, trouble = h("div") }) {
  const path = `${route}/${id}`;
  const stop = attempt(trouble, () => call("POST", `${path}/cancel`));
  const discard = attempt(trouble, async () => {
    if (!confirm(`Delete this ${noun.toLowerCase()} and its result?`)) return;
    await call("DELETE", path);
    location.hash = `#/${route}`;
  });
  const cancel = button("Cancel", stop, { class: "danger", hidden: true });
  const remove = button("Delete", discard, { hidden: true });
  const outage = h("div");
  fill(view, heading(`${noun} ${shortId(id)}`, caption(id), cancel, remove), outage, trouble, body);

  for (let said = null; ;) {
    try {
      const job = await call("GET", path, { signal, headers: { Prefer: `wait=${POLL_SECONDS}` } });
      await update(job);
      fill(outage);
      if (job.done && document.activeElement === cancel) view.querySelector("h1").focus();
      [cancel.hidden, remove.hidden] = [job.done, !job.done];
      if (said !== statusOf(job)) announce(headline((said = statusOf(job))));
      if (job.done) return;
    } catch (error) {
      if (!PASSING.includes(error.status)) throw error;
      if (!outage.firstChild) fill(outage, failure(`${error.message} Trying again…`));
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
}
