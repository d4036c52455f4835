// The fields of a job on one dataset. Their pointers are those of a study, which holds the job.

import { fill, h, hint, options } from "../dom.js";
import { CLASSIFIERS, CONSTRAINTS, LOSSES, MODELS, SOLVERS } from "./choices.js";
import { checklist, picker, repeated, typed } from "./composites.js";
import { featuresField } from "./features.js";
import { checkbox, controlOf, folded, group, input, select, step } from "./fields.js";

const MISSING = [
  ["", "Refuse them"],
  ["drop", "Drop the row"],
  ["mean", "Use the mean"],
];
const NONE = [["", "none"]];
const RUNS = {
  fit: "One fit",
  path: "Penalty path",
  folds: "Cross-validate",
  compare: "Compare solvers",
};

export function problemFields(dataset) {
  const names = dataset.columns.map(({ name }) => [name, name]);
  const roles = {
    target: select("/job/data/target", "Target", names, { short: true }),
    weights: select("/job/data/weights", "Weights", NONE, { short: true }),
    offset: select("/job/data/offset", "Offset", NONE, { short: true }),
    exposure: select("/job/data/exposure", "Exposure", NONE, { short: true }),
  };
  const features = featuresField(
    dataset,
    () => new Map(Object.entries(roles).map(([role, field]) => [controlOf(field).value, role])),
  );
  const loss = typed("/job/loss", "Loss", LOSSES);
  const solver = typed("/job/solver", "Solver", SOLVERS);

  const target = controlOf(roles.target);
  const last = dataset.columns.findLast((column) => !column.note) ?? dataset.columns.at(-1);
  const suitLoss = () => chooseLoss(controlOf(loss), dataset.columns[target.selectedIndex]);
  target.value = dataset.target ?? last.name;
  target.addEventListener("input", suitLoss);
  for (const field of Object.values(roles)) field.addEventListener("change", features.refresh);
  suitLoss();
  features.refresh();

  return [
    step(
      "Fit",
      roles.target,
      select("/job/data/missing", "Missing cells", MISSING, { short: true }),
      features.node,
      loss,
    ),
    step("Penalty", penaltyFields()),
    step(
      "Constraints",
      repeated("/job/constraints", "constraint", () => typed("", "Kind", CONSTRAINTS)),
    ),
    step("Run", runFields(solver), moreOptions(solver, roles, names)),
  ];
}

function moreOptions(solver, { weights, offset, exposure }, names) {
  const node = folded(
    "More options",
    solver,
    typed("/job/model", "Model", MODELS),
    input("/job/tolerance", "Tolerance", { placeholder: "1e-6" }),
    input("/job/time_limit", "Time limit (s)", { placeholder: "none" }),
    input("/job/max_iterations", "Most iterations", { placeholder: "automatic" }),
    input("/job/seed", "Seed", { placeholder: "0" }),
    [weights, offset, exposure],
    checkbox("/job/intercept", "Fit an intercept", true),
  );
  // For a table of many thousand columns, these menus are slow to make.
  function listColumns() {
    for (const role of [weights, offset, exposure])
      fill(controlOf(role), options([...NONE, ...names]));
  }
  node.addEventListener("toggle", listColumns, { once: true });
  return node;
}

/** Keep the loss if it suits this target, and otherwise choose the usual one. */
function chooseLoss(control, { type, level_count: levels }) {
  const hasClasses = type === "category";
  if (hasClasses && levels > 2) control.value = "multinomial";
  else if (hasClasses !== CLASSIFIERS.includes(control.value))
    control.value = hasClasses ? "logistic" : "squared";
  else return;
  control.dispatchEvent(new Event("change", { bubbles: true }));
}

function penaltyFields() {
  const free = (names) => Object.fromEntries(names.map((name) => [name, 0]));
  const members = () => picker("", "Features of the group", { placeholder: "Add one" });
  return [
    input("/job/penalty/l1", "l1 (lasso)", { placeholder: "0" }),
    input("/job/penalty/l2", "l2 (ridge)", { placeholder: "0" }),
    checkbox("/job/standardize", "Penalise on a standard scale"),
    folded(
      "Groups and exceptions",
      input("/job/penalty/group", "Group lasso", { placeholder: "0" }),
      repeated("/job/penalty/groups", "group", members),
      picker("/job/penalty/factors", "Free of l1 and l2", { placeholder: "None", value: free }),
    ),
  ];
}

function runFields(solver) {
  const radios = Object.entries(RUNS).map(([value, label]) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "run", value, checked: value === "fit" }),
      label,
    ),
  );
  const penalties = ["l1", "l2", "group"].map((name) => [name, name]);
  const folds = input("/folds", "Folds", { value: 5 });
  controlOf(folds).addEventListener(
    "change",
    ({ target }) => (target.value = target.value.trim() || 5),
  );
  const path = group(
    select("/path/penalty", "Vary", penalties, { short: true }),
    input("/path/count", "Values", { placeholder: "50" }),
    folds,
    hint("The path's values take the place of that penalty above."),
  );
  const chosen = ["auto", "proximal_gd", "nesterov", "saga"];
  const compare = checklist("/compare", "Solvers", Object.keys(SOLVERS), chosen);

  function show(run) {
    path.hidden = run !== "path" && run !== "folds";
    folds.hidden = run !== "folds";
    compare.hidden = run !== "compare";
    solver.hidden = run === "compare";
  }
  show("fit");
  const change = (event) => show(event.target.value);
  const attributes = { class: "segments", role: "radiogroup", "aria-label": "What to run", change };
  return [h("div", attributes, radios), path, compare];
}
