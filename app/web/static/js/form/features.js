// Which columns are features, and which of those are categories.

import { button, fill, h, hint, menu } from "../dom.js";
import { counted, whole } from "../format.js";
import { register } from "./fields.js";

const LISTED = 100;
const SUGGESTED = 2000;

/** `roles()` gives the columns that have another use, such as the target, as a map to that use. */
export function featuresField(dataset, roles) {
  const columns = dataset.columns.map((column) => ({
    ...column,
    isUsed: !column.note && column.missing < dataset.rows,
    isCategory: Boolean(column.note),
  }));
  const [summary, list, more] = [h("summary"), h("ul", { class: "columns" }), hint()];
  const suggestions = h("datalist", { id: "features" });
  const search = h("input", { type: "search", placeholder: "Find", "aria-label": "Find a column" });
  const matching = () =>
    columns.filter(({ name }) => name.toLowerCase().includes(search.value.toLowerCase()));

  function free() {
    const taken = roles();
    return columns.filter(({ name }) => !taken.has(name));
  }

  function row(column, role) {
    function change() {
      column.isUsed = box.checked;
      summarise();
    }
    const box = h("input", { type: "checkbox", checked: column.isUsed && !role, change });
    box.disabled = Boolean(role);
    const name = h("label", { class: "check" }, box, h("span", {}, column.name));
    if (role || column.type !== "number" || column.note) {
      return h(
        "li",
        {},
        name,
        h("span", { class: "hint", title: column.note }, role ?? column.type),
      );
    }
    const kinds = ["number", "category"].map((kind) => [kind, kind]);
    const kind = menu(`Treat ${column.name} as`, kinds, () => {
      column.isCategory = kind.value === "category";
    });
    kind.value = column.isCategory ? "category" : "number";
    return h("li", {}, name, kind);
  }

  function summarise() {
    const candidates = free();
    const used = candidates.filter((column) => column.isUsed);
    const unlisted = dataset.column_count - columns.length;
    const all = counted(candidates.length + unlisted, "column");
    fill(summary, `Features: ${whole(used.length + unlisted)} of ${all}`);
    const first = used.slice(0, SUGGESTED);
    const levels = first.flatMap(({ name, levels }) => (levels ?? []).map((is) => `${name}=${is}`));
    const names = [...first.map(({ name }) => name), ...levels].slice(0, SUGGESTED);
    fill(
      suggestions,
      names.map((value) => h("option", { value })),
    );
  }

  function refresh() {
    const [found, taken] = [matching(), roles()];
    fill(
      list,
      found.slice(0, LISTED).map((column) => row(column, taken.get(column.name))),
    );
    fill(more, found.length > LISTED && `${whole(found.length - LISTED)} more: find them by name.`);
    summarise();
  }

  const setAll = (isUsed) => () => {
    for (const column of matching()) column.isUsed = isUsed && !column.note;
    refresh();
  };

  function read() {
    const names = (test) => {
      const found = free().filter(test);
      return found.length ? found.map(({ name }) => name) : undefined;
    };
    return {
      dataset: dataset.id,
      exclude: names((column) => !column.isUsed),
      categorical: names((column) => column.isUsed && column.isCategory),
    };
  }

  search.addEventListener("input", refresh);
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  const tools = h(
    "div",
    { class: "tools" },
    search,
    button("All", setAll(true)),
    button("None", setAll(false)),
  );
  const node = h(
    "div",
    { class: "field" },
    h("details", {}, summary, tools, list, more),
    suggestions,
  );
  return { node: register(node, "/job/data", { read }), refresh };
}
