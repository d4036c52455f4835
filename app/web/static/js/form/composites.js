// Fields made of other fields.

import { button, fill, h } from "../dom.js";
import { controlOf, group, labelled, register, select } from "./fields.js";

/** An object with a `type`. `choices` maps each type to its label and a maker of its own fields. */
export function typed(pointer, label, choices) {
  const pairs = Object.entries(choices).map(([type, [name]]) => [type, name]);
  const type = select("/type", label, pairs);
  const own = group();
  const show = () => fill(own, choices[controlOf(type).value][1]?.());
  type.addEventListener("change", show);
  show();
  return register(group(type, own), pointer, { read: () => ({}) });
}

/** A list that grows and shrinks. `makeItem` gives a field, whose pointer is set here. */
export function repeated(pointer, noun, makeItem) {
  const rows = h("div", { class: "rows" });
  const adder = button(`Add a ${noun}`, () => controlOf(add()).focus(), { class: "add" });

  function renumber() {
    [...rows.children].forEach((row, index) => {
      row.firstChild.dataset.pointer = `/${index}`;
      row.ariaLabel = `${noun} ${index + 1}`;
    });
  }

  function add() {
    function remove() {
      row.remove();
      renumber();
      adder.focus();
    }
    const cross = button("×", remove, { class: "remove", "aria-label": `Remove this ${noun}` });
    const row = h("div", { class: "row", role: "group" }, makeItem(), cross);
    rows.append(row);
    renumber();
    return row;
  }

  return register(h("div", { class: "field" }, rows, adder), pointer, {
    read: () => (rows.children.length ? [] : undefined),
    write: (count) => Array.from({ length: count }, add),
  });
}

/** Names of features, in the order chosen. The form's list `#features` suggests them. */
export function picker(pointer, label, { placeholder, help, value = (names) => names } = {}) {
  let names = [];
  const control = h("input", { list: "features", placeholder, autocomplete: "off" });
  const chips = h("ul", { class: "chips" });

  function write(chosen) {
    names = chosen;
    control.placeholder = names.length ? "Add another" : placeholder;
    fill(chips, names.map(chip));
  }

  function chip(name) {
    function remove() {
      write(names.filter((other) => other !== name));
      control.focus();
    }
    return h(
      "li",
      {},
      h("span", {}, name),
      button("×", remove, { "aria-label": `Remove ${name}` }),
    );
  }

  const withTyped = () => [...new Set([...names, control.value.trim()])].filter(Boolean);

  function take() {
    write(withTyped());
    control.value = "";
  }

  // Not on leaving the field: a new chip would move whatever is being clicked.
  control.addEventListener("change", () => control.matches(":focus") && take());
  control.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !control.value) return;
    event.preventDefault();
    take();
  });
  const read = () => (withTyped().length ? value(withTyped()) : undefined);
  return register(labelled(label, control, help, chips), pointer, { read, write });
}

export function checklist(pointer, legend, values, chosen) {
  const boxes = values.map((value) =>
    h("input", { type: "checkbox", value, checked: chosen.includes(value) }),
  );
  const labels = boxes.map((box) => h("label", { class: "check" }, box, box.value));
  const node = h(
    "fieldset",
    { class: "field" },
    h("legend", {}, legend),
    h("div", { class: "checklist" }, labels),
  );
  const read = () => boxes.filter((box) => box.checked).map((box) => box.value);
  return register(node, pointer, { read });
}
