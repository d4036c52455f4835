// One study: a path, with or without cross-validation, or a comparison of solvers.

import { fill, h, warnings } from "../dom.js";
import { comparison } from "./comparison.js";
import { follow } from "./following.js";
import { pathView } from "./path.js";
import { headline, verdict } from "./status.js";

const WAITING = "The study's jobs are running. If you cancel, what they have found is kept.";

export function showStudy(view, id, signal) {
  const body = h("div", { class: "stack" });
  let state = null;

  async function update(study) {
    if (study.result?.points.length) {
      const show = study.result.points[0].solver ? comparison : pathView;
      fill(body, await show(study, signal));
    } else if (study.state !== state) {
      const ended = study.done && "It was stopped before it had any result.";
      const words = study.error?.message ?? (study.state === "running" ? WAITING : ended);
      const notes = warnings(study.result?.warnings ?? []);
      fill(body, verdict(study.state, headline(study.state), words && h("p", {}, words), notes));
    }
    state = study.state;
  }

  return follow({ view, route: "studies", id, noun: "Study", body, update, signal });
}
