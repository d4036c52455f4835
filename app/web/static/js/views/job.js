// One job: live while it runs, then its certificate and coefficients.

import { call, get } from "../api.js";
import { attempt, button, card, fill, h } from "../dom.js";
import { save, saveCsv } from "../downloads.js";
import { shortId } from "../format.js";
import { certificate } from "./certificate.js";
import { coefficientRows, coefficientTable } from "./coefficients.js";
import { convergenceCard, linesOfJob } from "./convergence.js";
import { follow } from "./following.js";

export function showJob(view, id, signal) {
  let [points, attempts] = [[], 0];
  const [outcome, coefficients, trouble] = [h("div"), h("div"), h("div")];
  const savePlot = attempt(trouble, async () => {
    const path = `jobs/${id}/trace.svg?x=${convergence.across()}`;
    save(`trace-${shortId(id)}.svg`, await call("GET", path, { type: "blob" }));
  });
  const convergence = convergenceCard({
    lines: (across) => linesOfJob(points, across),
    across: "iteration",
    actions: button("Download SVG", savePlot),
    signal,
  });
  convergence.node.hidden = true;

  async function update(job) {
    // A new attempt has a new trace, and a finished trace may have been thinned.
    const kept = job.done || job.attempts !== attempts ? [] : points;
    const after = kept.length ? `?after=${kept.at(-1).iteration}` : "";
    points = kept.concat((await get(`jobs/${id}/trace${after}`, signal)).points);
    attempts = job.attempts;
    fill(outcome, certificate(job));
    convergence.node.hidden = points.length === 0;
    convergence.redraw();
    if (job.result?.coefficients) fill(coefficients, coefficientsCard(job));
  }

  const body = [outcome, h("div", { class: "pair" }, convergence.node, coefficients)];
  return follow({ view, route: "jobs", id, noun: "Job", body, update, signal, trouble });
}

function coefficientsCard({ id, result }) {
  const rows = () => coefficientRows([result], result, () => "coefficient");
  const download = button("Download CSV", () => saveCsv(`coefficients-${shortId(id)}.csv`, rows()));
  return card("Coefficients", download, coefficientTable(result, result));
}
