// Saving files.

import { h } from "./dom.js";

const FORMULA = /^\s*[=+\-@]./s;
const NUMBER = /^[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?$/;

function cell(value) {
  if (typeof value !== "string") return value ?? "";
  // A leading apostrophe stops a spreadsheet from running text as a formula.
  const text = FORMULA.test(value) && !NUMBER.test(value) ? `'${value}` : value;
  return `"${text.replaceAll('"', '""')}"`;
}

export function save(name, blob) {
  const address = URL.createObjectURL(blob);
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}

export function saveCsv(name, rows) {
  const text = rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
  save(name, new Blob(["\ufeff", text], { type: "text/csv" })); // Excel needs the mark for UTF-8
}
