// What cross-validation found: the values to choose, and the curve that they come from.

import { lineChart } from "../chart.js";
import { card, figures, h, hint } from "../dom.js";
import { number } from "../format.js";

export const PENALTY_AXIS = { title: "Penalty", log: true, reverse: true };

export function choices({ best, one_se: simplest, job }) {
  const strong = (point) => h("strong", {}, number(point.value));
  const others =
    simplest.value > best.value
      ? ["The strongest within one standard error of it is ", strong(simplest), ". "]
      : "No stronger one comes within one standard error of it. ";
  return [
    h(
      "p",
      {},
      ["A penalty of ", strong(best), " predicts held-out rows best. ", others],
      job && h("a", { href: `#/jobs/${job}`, class: "whole" }, "Open the best fit"),
    ),
    figures([
      ["Best penalty", number(best.value)],
      ["Validation loss", number(best.validation_loss)],
      ["Standard error", number(best.validation_loss_se, 2)],
      ["Training loss", number(best.training_loss)],
    ]),
  ];
}

export function validationCard(points, { best, one_se: simplest }, signal) {
  const scored = points.filter((point) => point.validation_loss != null);
  if (scored.length === 0) return null;
  const along = (loss) => scored.map((point) => [point.value, loss(point)]);
  const held = (errors) => along((p) => p.validation_loss + errors * p.validation_loss_se);
  const lines = [
    { label: "Validation loss", points: held(0), colour: "series-0", dots: true },
    {
      label: "Training loss",
      points: along((p) => p.training_loss),
      colour: "series-1",
      dashed: true,
    },
    { points: held(1), colour: "series-0", band: "top" },
    { points: held(-1), colour: "series-0", band: "bottom" },
  ];
  const marks = best
    ? [
        [best.value, "best"],
        [simplest.value, "one s.e."],
      ]
    : [];
  const chart = lineChart("Validation and training loss at each penalty", signal);
  chart.draw(lines, PENALTY_AXIS, {}, marks);
  const note = hint("The mean loss without the penalty. The band is one standard error.");
  return card("Validation curve", null, note, chart.node);
}
