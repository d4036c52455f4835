// The chart of gaps falling, for one job or for several.

import { lineChart } from "../chart.js";
import { card, hint, menu } from "../dom.js";

const AXES = { iteration: "Iteration", passes: "Passes over the data", seconds: "Seconds" };

/** A log scale has no 0, so a smaller difference is drawn at the objective's rounding error. */
function line(points, across, difference) {
  return points
    .filter((point) => point.objective != null && difference(point) != null)
    .map((point) => {
      const value = Math.max(difference(point), 0);
      return [point[across], Math.max(value, Number.EPSILON * point.objective), value];
    });
}

export const gapLine = (points, across) => line(points, across, (point) => point.gap);

export function linesOfJob(points, across) {
  const best = points.reduce((most, point) => Math.max(most, point.lower_bound ?? 0), 0);
  const excess = line(points, across, (point) => point.objective - best);
  const bound = line(points, across, (point) => point.bound);
  return [
    { label: "Proved gap", points: gapLine(points, across), dots: true },
    { label: "Objective above the best lower bound", points: excess, broad: true },
    { label: "The theorem's bound on that", points: bound, dashed: true },
  ].filter(({ points }) => points.length);
}

/** `lines(across)` gives what to draw, each time that `redraw` is called or the axis changes. */
export function convergenceCard({ lines, across, log, note, actions, signal }) {
  const chart = lineChart("The gap to the optimum, on a log scale", signal);
  const axis = menu("Horizontal axis", Object.entries(AXES), redraw);
  axis.value = across;

  function redraw() {
    const x = { title: AXES[axis.value], whole: axis.value === "iteration", log };
    chart.draw(lines(axis.value), x, { log: true });
  }
  const node = card("Convergence", [axis, actions], note && hint(note), chart.node);
  return { node, redraw, across: () => axis.value };
}
