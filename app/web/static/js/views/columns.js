// What was found in an uploaded file.

import { card, fill, h, heading, hint, table, warnings } from "../dom.js";
import { counted, number, whole } from "../format.js";

const SHOWN = 500;
const LEVELS_SHOWN = 6;
const COLUMNS = [["Column", "name"], ["Type"], ["Missing", "number"], ["Values", "prose"]];

function values({ note, levels, level_count: count, minimum, maximum, mean }) {
  if (note) return note;
  if (levels) {
    const more = count > LEVELS_SHOWN ? ` and ${whole(count - LEVELS_SHOWN)} more` : "";
    return levels.slice(0, LEVELS_SHOWN).join(", ") + more;
  }
  return minimum != null && `${number(minimum, 6)} to ${number(maximum, 6)}, mean ${number(mean)}`;
}

export function showColumns(view, dataset) {
  const rows = dataset.columns
    .slice(0, SHOWN)
    .map((column) => [
      column.name,
      h("span", { class: `badge ${column.note ? "warn" : "plain"}` }, column.type),
      h("span", { class: !column.missing && "zero" }, whole(column.missing)),
      values(column),
    ]);
  const size = `${counted(dataset.rows, "row")} and ${counted(dataset.column_count, "column")}`;
  fill(
    view,
    heading(dataset.name, `${size}, read as ${dataset.format}`),
    warnings(dataset.warnings),
    card(
      "Columns",
      null,
      dataset.columns.some((column) => column.note) &&
        hint("A column marked in amber is left out, unless you tick it under Features."),
      table("Columns", COLUMNS, rows, "records"),
      dataset.column_count > rows.length && hint(`The first ${whole(rows.length)} are shown.`),
    ),
  );
}
