// Shows the view that the address's fragment names.

import { get } from "./api.js";
import { attempt, failure, fill, h, heading } from "./dom.js";
import { solveExample } from "./form/example.js";
import { createPanel } from "./form/panel.js";
import { showColumns } from "./views/columns.js";
import { showJob } from "./views/job.js";
import { showList } from "./views/lists.js";
import { showStudy } from "./views/study.js";

const view = document.getElementById("view");
const panel = createPanel(document.getElementById("panel"), go);
let leaving = new AbortController();

function go(fragment) {
  if (location.hash === fragment) route();
  else location.hash = fragment;
}

function showWelcome() {
  const trouble = h("div");
  const solve = attempt(trouble, () => solveExample(panel));
  fill(view, trouble, document.getElementById("welcome").content.cloneNode(true));
  view.querySelector("button").addEventListener("click", solve);
}

async function showFile(id, signal) {
  if (panel.dataset?.id !== id) panel.use(await get(`datasets/${id}`, signal));
  showColumns(view, panel.dataset);
}

/** The layout, and the function that fills the view. */
function choose(section, id, signal) {
  // A link from a study that is beside the form leads to one of its own jobs.
  if (id && document.body.dataset.layout === "beside") panel.made.add(id);
  const result = panel.made.has(id) ? "beside" : "alone";
  if (section === "jobs" && id) return [result, () => showJob(view, id, signal)];
  if (section === "studies" && id) return [result, () => showStudy(view, id, signal)];
  if (section === "files" && id) return ["columns", () => showFile(id, signal)];
  if (section) return ["alone", () => showList(view, section, signal)];
  if (panel.dataset) return ["columns", () => showFile(panel.dataset.id, signal)];
  return ["welcome", showWelcome];
}

async function route(event) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, section, id] = location.hash.match(/^#\/(jobs|studies|files)(?:\/([\w-]+))?$/) ?? [];
  const [layout, show] = choose(section, id, signal);
  document.body.dataset.layout = layout;
  for (const link of document.querySelectorAll("nav a")) {
    const isHere = link.hash === (layout === "alone" ? `#/${section}` : "#/");
    link.ariaCurrent = isHere ? "page" : null;
  }
  try {
    fill(view);
    const shown = show();
    // After an upload the next step is in the form, so the focus stays there.
    if (event?.type !== "load" && layout !== "columns") view.querySelector("h1")?.focus();
    if (layout === "beside") view.scrollIntoView();
    else scrollTo(0, 0);
    await shown;
  } catch (error) {
    if (signal.aborted) return;
    fill(view, heading("This cannot be shown"), failure(error.message));
    if (error.status === undefined) throw error;
  }
}

addEventListener("hashchange", route);
addEventListener("load", route);
// Asks for a key, if one is needed, before a large file is sent without it.
get("capabilities").catch((error) => view.prepend(failure(error.message)));
