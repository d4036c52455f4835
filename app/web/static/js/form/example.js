// The first visitor's example. It goes through the form, so that it can be changed and run again.

import { upload } from "../api.js";
import { writeFields } from "./fields.js";

const SIZES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"];
const VALUES = {
  "/job/data/target": "sex",
  "/job/data/missing": "drop",
  "/job/loss/type": "logistic",
  "/job/penalty/l1": 0.01,
  "/job/standardize": true,
  "/job/constraints": 1,
  "/job/constraints/0/on": SIZES,
};

export async function solveExample(panel) {
  const table = await (await fetch("static/example/penguins.csv")).blob();
  panel.use(await upload(new File([table], "penguins.csv")));
  writeFields(panel.form, VALUES);
  panel.form.requestSubmit();
}
