// Coefficients along a penalty's values, and the fit at any one of them.

import { COLOURS, lineChart } from "../chart.js";
import { button, card, fill, h, hint, menu, warnings } from "../dom.js";
import { saveCsv } from "../downloads.js";
import { counted, gap, number, shortId } from "../format.js";
import { coefficientRows, coefficientTable, hasCoefficients } from "./coefficients.js";
import { badge, verdict } from "./status.js";
import { choices, PENALTY_AXIS, validationCard } from "./validation.js";

const DRAWN = 60;
const SCALES = Object.entries({ units: "In the data's units", own: "Each to its own scale" });

function summary({ state, result }) {
  const proved = result.points.filter((point) => point.status === "optimal").length;
  const count = `${proved} of ${counted(result.points.length, "fit")} proved optimal`;
  return verdict(
    state === "cancelled" ? state : proved === result.points.length ? "optimal" : "stalled",
    state === "cancelled" ? `Cancelled: ${count}` : count,
    result.best
      ? choices(result)
      : h("p", {}, "Each value of the penalty has its own certificate."),
    warnings(result.warnings),
  );
}

/** The coefficients that grow largest, each as `{label, values, largest}`. */
function largestPaths(fits, { features, classes }) {
  const width = Array.isArray(fits[0].coefficients[0]) ? classes.length : 1;
  const entries = fits.map((fit) => (width > 1 ? fit.coefficients.flat() : fit.coefficients));
  const sizes = entries[0].map((_, at) => Math.max(...entries.map((row) => Math.abs(row[at]))));
  const moving = [...sizes.keys()]
    .filter((at) => sizes[at] > 0)
    .sort((a, b) => sizes[b] - sizes[a]);
  const paths = moving.slice(0, DRAWN).map((at) => ({
    label: features[Math.floor(at / width)] + (width > 1 ? ` (${classes[at % width]})` : ""),
    values: entries.map((row) => row[at]),
    largest: sizes[at],
  }));
  return { paths, count: moving.length };
}

function pathCards({ id, result }, fits, signal) {
  const { paths, count } = largestPaths(fits, result);
  const chart = lineChart("Each coefficient at each penalty", signal);
  const scale = menu("Vertical scale", SCALES, draw);
  const slider = h("input", { type: "range", min: 0, max: fits.length - 1, input: choose });
  const [chosen, coefficients] = [h("p", { class: "chosen" }), h("div")];

  function draw() {
    const lines = paths.map(({ label, values, largest }, rank) => ({
      ...(rank < COLOURS ? { label } : { colour: "faint" }),
      points: values.map((w, at) => [fits[at].value, scale.value === "own" ? w / largest : w, w]),
    }));
    chart.draw(lines, PENALTY_AXIS, {}, [[fits[slider.value].value, "shown"]]);
  }

  function choose() {
    const fit = fits[slider.value];
    slider.ariaValueText = number(fit.value);
    const proof = `objective ${number(fit.objective, 8)}, gap ${gap(fit.gap)}`;
    fill(chosen, h("strong", {}, `Penalty ${number(fit.value)}`), badge(fit.status), proof);
    fill(coefficients, coefficientTable(fit, result));
    draw();
  }

  const best = fits.findIndex((fit) => fit.value === result.best?.value);
  slider.value = best < 0 ? Math.floor(fits.length / 2) : best;
  slider.ariaLabel = "Penalty shown";
  choose();
  const rows = () => coefficientRows(fits, result, (fit) => String(fit.value));
  const download = button("Download CSV", () => saveCsv(`path-${shortId(id)}.csv`, rows()));
  const note = hint(
    "The penalty weakens from left to right. ",
    count > DRAWN && `The ${DRAWN} largest of ${counted(count, "coefficient")} are drawn. `,
    fits.at(-1).value === 0 && "A penalty of 0 has no place on this scale.",
  );
  return [
    card("Path", scale, note, chart.node),
    card("Coefficients", download, slider, chosen, coefficients),
  ];
}

export function pathView(study, signal) {
  const points = study.result.points.toSorted((a, b) => b.value - a.value);
  const fits = points.filter((point) => hasCoefficients(point, study.result));
  const [path, coefficients] = fits.length ? pathCards(study, fits, signal) : [];
  const validation = validationCard(points, study.result, signal);
  return [summary(study), h("div", { class: "pair" }, validation, path), coefficients];
}
