// A field knows the JSON pointer of its value in a request. That one fact builds the request, and
// takes each of the service's errors back to its field. The service alone decides what is valid.

import { h, options } from "../dom.js";

const behaviours = new WeakMap();
let lastId = 0;

export const newId = () => `field-${++lastId}`;

/** Make `node` a field. `read` gives undefined to leave the value out of the request. */
export function register(node, pointer, behaviour) {
  node.dataset.pointer = pointer;
  behaviours.set(node, behaviour);
  return node;
}

/** A pointer is relative to any field around it. */
export function pointerOf(node) {
  return node ? pointerOf(node.parentElement.closest("[data-pointer]")) + node.dataset.pointer : "";
}

export const fieldsIn = (root) =>
  [...root.querySelectorAll("[data-pointer]")].filter((node) => !node.closest("[hidden]"));

export function readFields(root) {
  const request = {};
  for (const node of fieldsIn(root)) {
    const value = behaviours.get(node).read?.();
    if (value === undefined) continue;
    const steps = pointerOf(node).split("/").slice(1);
    const last = steps.pop();
    const parent = steps.reduce((object, step) => (object[step] ??= {}), request);
    parent[last] = parent[last] ? { ...value, ...parent[last] } : value;
  }
  return request;
}

/** Set fields in order, as a user would. */
export function writeFields(root, values) {
  for (const [pointer, value] of Object.entries(values)) {
    const node = fieldsIn(root).find((each) => pointerOf(each) === pointer);
    behaviours.get(node).write(value);
    node.dispatchEvent(new Event("change", { bubbles: true }));
  }
}

export function labelled(label, control, help, ...more) {
  control.id = newId();
  const note = help && h("p", { class: "hint", id: newId() }, help);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, more, note);
}

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
/** What is no number is sent as it was typed, for the service to refuse. */
const toNumber = (text) => (DECIMAL.test(text) && Number.isFinite(+text) ? +text : text);
const toNumbers = (text) => text.split(/,\s+|\s+|,/).map(toNumber);
const PARSERS = {
  text: (text) => text,
  number: toNumber,
  numbers: toNumbers,
  bound: (text) => (/,\s|\s/.test(text) ? toNumbers(text) : toNumber(text)),
  matrix: (text) => text.split(/\s*[\n;]\s*/).map(toNumbers),
};

export function input(pointer, label, { kind = "number", placeholder, help, value = "" } = {}) {
  const attributes = { placeholder, autocomplete: "off", spellcheck: "false" };
  const control = h(kind === "matrix" ? "textarea" : "input", attributes);
  control.value = value;
  const node = labelled(label, control, help);
  node.classList.toggle("short", kind !== "matrix");
  return register(node, pointer, {
    read: () => (control.value.trim() ? PARSERS[kind](control.value.trim()) : undefined),
    write: (text) => (control.value = text),
  });
}

/** The value "" leaves the field out. */
export function select(pointer, label, pairs, { help, short } = {}) {
  const control = h("select", {}, options(pairs));
  const node = labelled(label, control, help);
  node.classList.toggle("short", Boolean(short));
  return register(node, pointer, {
    read: () => control.value || undefined,
    write: (value) => (control.value = value),
  });
}

export function checkbox(pointer, label, byDefault = false) {
  const control = h("input", { type: "checkbox", checked: byDefault });
  const node = h("div", { class: "field" }, h("label", { class: "check" }, control, label));
  return register(node, pointer, {
    read: () => (control.checked === byDefault ? undefined : control.checked),
    write: (value) => (control.checked = value),
  });
}

export const controlOf = (field) => field.querySelector("input, select, textarea");

export const group = (...fields) => h("div", { class: "fields" }, fields);

export const folded = (title, ...fields) =>
  h("details", {}, h("summary", {}, title), group(fields));

export const step = (title, ...fields) =>
  h("section", { class: "step", "aria-label": title }, h("h2", {}, title), group(fields));
