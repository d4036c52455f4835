// What can be chosen: for each type, its label and the fields that it takes.

import { picker } from "./composites.js";
import { checkbox, input, select } from "./fields.js";

const named = (...names) => names.map((name) => [name, name]);

export const LOSSES = {
  squared: ["Squared: the mean"],
  absolute: ["Absolute: the median"],
  quantile: ["Quantile", () => input("/tau", "Quantile (tau)", { placeholder: "0.5" })],
  huber: ["Huber: resists outliers", () => input("/delta", "Delta", { placeholder: "1" })],
  max_absolute: ["Max absolute: the worst row"],
  logistic: ["Logistic: two classes"],
  hinge: ["Hinge: two classes (SVM)"],
  squared_hinge: ["Squared hinge: two classes"],
  multinomial: ["Multinomial: many classes"],
  poisson: ["Poisson: counts"],
  gamma: ["Gamma: positive amounts"],
};

export const CLASSIFIERS = ["logistic", "hinge", "squared_hinge", "multinomial"];

const on = (help) => picker("/on", "On features", { placeholder: "All of them", help });
const ball = () => [on(), input("/radius", "Radius")];
const bound = (pointer, label) => input(pointer, label, { kind: "bound", placeholder: "none" });
const linear = () => [
  on(),
  input("/A", "A, a row to a line", { kind: "matrix", placeholder: "1, -1, 0\n0, 1, 1" }),
  input("/b", "b", { kind: "numbers", placeholder: "0, 1" }),
];

export const CONSTRAINTS = {
  nonnegative: ["Non-negative", on],
  box: ["Between bounds", () => [on(), bound("/lower", "Lower"), bound("/upper", "Upper")]],
  l1_ball: ["l1 norm at most", ball],
  l2_ball: ["l2 norm at most", ball],
  simplex: [
    "Simplex: shares of a total",
    () => [on(), input("/total", "Total", { placeholder: "1" })],
  ],
  monotone: [
    "Monotone",
    () => [
      on("In order. A category's levels are named column=level."),
      select("/direction", "Direction", named("increasing", "decreasing")),
    ],
  ],
  halfspace: [
    "Halfspace: a · w ≤ b",
    () => [on(), input("/a", "a", { kind: "numbers", placeholder: "1, -1" }), input("/b", "b")],
  ],
  linear_equality: ["Equalities: A w = b", linear],
  linear_inequality: ["Inequalities: A w ≤ b", linear],
};

export const MODELS = {
  linear: ["Linear"],
  polynomial: ["Polynomial", () => input("/degree", "Degree", { placeholder: "2" })],
  kernel: [
    "Kernel",
    () => [
      select("/kernel", "Kernel", named("rbf", "laplacian")),
      input("/gamma", "Gamma", { placeholder: "from the data" }),
      input("/rank", "Rank", { placeholder: "exact" }),
    ],
  ],
  network: [
    "Network (not convex)",
    () => [
      input("/hidden", "Layer widths", { kind: "numbers", placeholder: "16" }),
      select("/activation", "Activation", named("tanh", "relu", "sigmoid"), { short: true }),
    ],
  ],
};

const method = () => [
  input("/step", "Step", { placeholder: "from theory" }),
  input("/radius", "Distance to optimum", { placeholder: "unknown" }),
];
const accelerated = () => [method(), checkbox("/restart", "Restart the momentum")];
const schedules = [["", "automatic"], ...named("constant", "inverse_sqrt", "inverse_linear")];
const stochastic = () => [
  method(),
  input("/batch_size", "Batch size", { placeholder: "1" }),
  select("/schedule", "Schedule", schedules, { short: true }),
  checkbox("/one_pass", "See each row once"),
];

export const SOLVERS = {
  auto: ["auto: chosen for the problem"],
  gd: ["gd: gradient descent", method],
  projected_gd: ["projected_gd", method],
  proximal_gd: ["proximal_gd: ISTA", method],
  subgradient: ["subgradient", method],
  nesterov: ["nesterov: accelerated", accelerated],
  fista: ["fista: the same as nesterov", accelerated],
  newton: ["newton", method],
  lbfgs: ["lbfgs", method],
  coordinate_descent: ["coordinate_descent", method],
  sgd: ["sgd: stochastic gradient", stochastic],
  sag: ["sag", method],
  saga: ["saga", method],
  svrg: ["svrg", method],
  sdca: ["sdca", method],
  miso: ["miso", method],
};
