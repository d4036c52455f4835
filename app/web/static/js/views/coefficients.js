// A fit's coefficients, on the page and as rows of CSV.

import { h, hint, table } from "../dom.js";
import { counted, number, whole } from "../format.js";

const SHOWN_ROWS = 200;
const SHOWN_CLASSES = 30;

export const hasCoefficients = (fit, { features }) => fit.coefficients?.length === features.length;

const listOf = (value) => (Array.isArray(value) ? value : [value]);
const isMatrix = (fit) => Array.isArray(fit.coefficients[0]);
const size = (value) => listOf(value).reduce((most, each) => Math.max(most, Math.abs(each)), 0);

/** A row for each feature, and a column for each of `fits`, or for each of their classes. */
export function coefficientRows(fits, { features, classes }, nameOf) {
  const titles = (fit) =>
    isMatrix(fit) ? classes.map((label) => `${nameOf(fit)} ${label}`) : nameOf(fit);
  return [
    ["feature", ...fits.flatMap(titles)],
    [
      "(intercept)",
      ...fits.flatMap((fit) => fit.intercept ?? listOf(fit.coefficients[0]).map(() => 0)),
    ],
    ...features.map((name, index) => [name, ...fits.flatMap((fit) => fit.coefficients[index])]),
  ];
}

function bar(value, largest) {
  const node = h("span", { class: value < 0 ? "negative" : "positive" });
  node.style.width = `${(50 * Math.abs(value)) / largest}%`;
  return h("div", { class: "bar" }, value !== 0 && node);
}

function summary(fit, { features, classes }, used) {
  const count = `${whole(used)} of ${counted(features.length, "feature")}`;
  return hint(
    `${count} ${used === 1 ? "is" : "are"} not zero. `,
    classes && !isMatrix(fit) && `A positive coefficient favours “${classes[1]}”. `,
    features.length > SHOWN_ROWS &&
      (used > SHOWN_ROWS ? `The ${SHOWN_ROWS} largest are shown. ` : "The zeros are not shown. "),
    isMatrix(fit) &&
      classes.length > SHOWN_CLASSES &&
      `The download has all ${classes.length} classes.`,
  );
}

export function coefficientTable(fit, result) {
  const sizes = fit.coefficients.map(size);
  const used = [...sizes.keys()].filter((index) => sizes[index] > 0);
  const isLong = sizes.length > SHOWN_ROWS;
  const order = isLong
    ? used.toSorted((a, b) => sizes[b] - sizes[a]).slice(0, SHOWN_ROWS)
    : [...sizes.keys()];
  const cells = (value) =>
    listOf(value)
      .slice(0, SHOWN_CLASSES)
      .map((each) => h("span", { class: each === 0 && "zero" }, number(each, 5)));
  const columns = isMatrix(fit)
    ? result.classes.slice(0, SHOWN_CLASSES).map((label) => [String(label), "number"])
    : [
        ["Coefficient", "number"],
        [h("span", { class: "unseen" }, "Size"), "bars"],
      ];
  const largest = size(sizes);
  const row = (name, value, drawn) => [name, ...cells(value), ...(isMatrix(fit) ? [] : [drawn])];
  const rows = order.map((index) => {
    const value = fit.coefficients[index];
    return row(result.features[index], value, !isMatrix(fit) && bar(value, largest));
  });
  if (fit.intercept != null) rows.unshift(row("(intercept)", fit.intercept));
  return [
    summary(fit, result, used.length),
    table("Coefficients", [["Feature", "name"], ...columns], rows),
  ];
}
