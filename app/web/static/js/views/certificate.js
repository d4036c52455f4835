// A job's outcome in plain words.

import { figures, h, hint, warnings } from "../dom.js";
import { counted, duration, gap, number, whole } from "../format.js";
import { headline, statusOf, verdict } from "./status.js";

const DIGITS = 8;
const floor = (point) => number(point.lower_bound, DIGITS, "floor");

function proof(result) {
  if (result.gap == null) return null;
  const strong = (text) => h("strong", {}, text);
  const share = (100 * result.gap) / result.objective;
  // Where the fit is all but exact, the gap is small beside the data and not beside the objective.
  const isExact = result.status === "optimal" && share > 50;
  const part = isExact ? "" : ` (${share < 1e-4 ? "under 0.0001" : gap(share)}% of it)`;
  const left = result.gap
    ? ["so at most ", strong(gap(result.gap)), ` is left to gain${part}.`]
    : "which meets that bound to within rounding.";
  return h(
    "p",
    {},
    ["No allowed coefficients can bring the objective below ", strong(floor(result))],
    [". These reach ", strong(number(result.objective, DIGITS)), ", ", left],
  );
}

const numbers = (point, iterations) =>
  figures([
    ["Objective", number(point.objective, DIGITS)],
    point.gradient_norm == null
      ? ["Lower bound", floor(point)]
      : ["Gradient norm", number(point.gradient_norm, 2)],
    ["Gap", gap(point.gap)],
    ["Iterations", whole(iterations)],
    ["Time", duration(point.seconds)],
  ]);

export function certificate(job) {
  const { result, progress, error } = job;
  const status = statusOf(job);
  if (!result) {
    const why = error?.message ?? (job.done && "It was stopped before the solver began.");
    const live = !job.done && progress && numbers(progress, progress.iteration);
    return verdict(status, headline(status), why && h("p", {}, why), live);
  }
  const how = [`Solver: ${result.solver}`, result.rows && `on ${counted(result.rows, "row")}`];
  const broken = result.violation > 0 && `Constraints hold to within ${gap(result.violation)}.`;
  return verdict(
    status,
    headline(status),
    status !== "optimal" && h("p", {}, result.message),
    proof(result),
    result.objective != null && numbers(result, result.iterations),
    hint(
      result.objective != null && "The objective is the loss plus the penalty. ",
      `${how.filter(Boolean).join(", ")}. `,
      broken,
    ),
    warnings(result.warnings),
  );
}
