// One problem under several solvers.

import { get } from "../api.js";
import { card, h, hint, table, warnings } from "../dom.js";
import { counted, duration, gap, number, whole } from "../format.js";
import { convergenceCard, gapLine } from "./convergence.js";
import { badge, verdict } from "./status.js";

const COLUMNS = [
  ["Solver"],
  ["Status"],
  ...["Objective", "Gap", "Iterations", "Passes", "Time"].map((title) => [title, "number"]),
];

async function traceOf(point, signal) {
  try {
    return (await get(`jobs/${point.job}/trace`, signal)).points;
  } catch (error) {
    if (error.status === 404) return []; // a study's jobs can be deleted one by one
    throw error;
  }
}

function summary({ state, result }) {
  const proved = result.points.filter((point) => point.status === "optimal");
  const [first] = proved.toSorted((a, b) => a.seconds - b.seconds);
  const all = counted(result.points.length, "solver");
  return verdict(
    state === "cancelled" ? state : first ? "optimal" : "stalled",
    `${state === "cancelled" ? "Cancelled: " : ""}${proved.length} of ${all} proved the optimum`,
    first &&
      h("p", {}, h("strong", {}, first.solver), ` was soonest, in ${duration(first.seconds)}.`),
    result.points.some((point) => point.status === "iteration_limit") &&
      hint("A named method takes the columns as they are, so very unlike scales can slow it."),
    warnings(result.warnings),
  );
}

export async function comparison(study, signal) {
  const { points } = study.result;
  const traces = await Promise.all(points.map((point) => traceOf(point, signal)));
  const lines = (across) =>
    points.map(({ solver }, index) => ({
      label: solver,
      points: gapLine(traces[index], across),
      dots: true,
    }));
  const note = "Each solver's proved gap to the optimum. Select a name to hide its line.";
  const convergence = convergenceCard({ lines, across: "passes", log: true, note, signal });
  convergence.redraw();
  const rows = points.map((point, index) => [
    h("a", { href: `#/jobs/${point.job}` }, point.solver),
    badge(point.status ?? (study.state === "cancelled" ? "cancelled" : "failed")),
    number(point.objective, 8),
    gap(point.gap),
    whole(point.iterations),
    whole(traces[index].at(-1)?.passes),
    duration(point.seconds),
  ]);
  return [
    summary(study),
    convergence.node,
    card("Solvers", null, table("Solvers", COLUMNS, rows, "records")),
  ];
}
