// Building the page. A string always becomes a text node, and is never parsed as HTML.

export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

/** Replace a node's children. Lists are flattened, and null and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

export const button = (label, click, attributes = {}) =>
  h("button", { type: "button", click, ...attributes }, label);

export const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label));

export const menu = (label, pairs, change) =>
  h("select", { "aria-label": label, change }, options(pairs));

export const hint = (...text) => h("p", { class: "hint" }, text);

export const heading = (title, subtitle, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", { tabindex: -1 }, title), subtitle && hint(subtitle)),
    h("div", { class: "actions" }, actions),
  );

export const card = (title, actions, ...body) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, actions)),
    body,
  );

/**
 * `columns` are `[title, class]`, and each row's first cell is its header. On a narrow screen, a
 * table of the kind "records" wraps each row and does not scroll.
 */
export function table(label, columns, rows, kind = "") {
  function cell(content, index) {
    const [title, style] = columns[index];
    const attributes = { class: style, scope: !index && "row" };
    if (kind === "records" && typeof title === "string") attributes["data-title"] = title;
    return h(index ? "td" : "th", attributes, content);
  }
  const titles = columns.map(([title, style]) => h("th", { class: style, scope: "col" }, title));
  const body = rows.map((row) => h("tr", {}, row.map(cell)));
  return h(
    "div",
    { class: `table ${kind}`, tabindex: 0, role: "group", "aria-label": label },
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
  );
}

export const figures = (pairs) =>
  h(
    "dl",
    { class: "figures" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

export const failure = (message) => h("p", { class: "notice bad", role: "alert" }, message);

/** A button's action, whose failure is shown in `trouble`. */
export const attempt = (trouble, action) => async () => {
  fill(trouble);
  await action().catch((error) => fill(trouble, failure(error.message)));
};

export const warnings = (messages) =>
  messages.length > 0 &&
  h(
    "ul",
    { class: "notice" },
    messages.map((text) => h("li", {}, text)),
  );

/** Tell a screen reader. */
export function announce(message) {
  document.getElementById("announcer").textContent = message;
}
