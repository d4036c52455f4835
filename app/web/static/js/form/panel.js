// The form as a whole: a file, a problem on it, and submitting that.

import { post } from "../api.js";
import { setCaption } from "../captions.js";
import { button, fill, h } from "../dom.js";
import { showCurl } from "./curl.js";
import { clearErrors, showErrors } from "./errors.js";
import { problemFields } from "./problem.js";
import { curlCall, requestOf } from "./request.js";
import { createSource } from "./source.js";

/** `made` holds the ids of what was submitted on the present dataset. */
export function createPanel(node, go) {
  const form = h("form", { "aria-label": "The problem", novalidate: true });
  const refusals = h("div", { class: "refusals" });
  const solve = h("button", { class: "primary" }, "Solve");
  const curl = button("curl call", () => showCurl(curlCall(requestOf(form))));
  const source = createSource((dataset) => {
    use(dataset);
    go(`#/files/${dataset.id}`);
  });
  const panel = { dataset: null, made: new Set(), form, use };

  function use(dataset) {
    panel.dataset = dataset;
    panel.made.clear();
    source.show(dataset);
    fill(form, problemFields(dataset), h("footer", {}, fill(refusals), solve, curl));
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (solve.ariaDisabled) return;
    solve.ariaDisabled = "true"; // unlike `disabled`, this keeps the focus
    clearErrors(form);
    const { route, body, prefix, caption } = requestOf(form);
    try {
      const { id } = await post(route, body);
      panel.made.add(id);
      setCaption(id, `${panel.dataset.name}: ${caption}`);
      go(`#/${route}/${id}`);
    } catch (error) {
      if (!error.errors) throw error;
      const errors = error.errors.map((each) => ({ ...each, pointer: prefix + each.pointer }));
      showErrors(form, errors, refusals);
    } finally {
      solve.ariaDisabled = null;
    }
  });
  form.addEventListener("input", ({ target }) =>
    clearErrors(target.closest("[data-pointer]") ?? refusals),
  );
  fill(node, source.node, form);
  return panel;
}
