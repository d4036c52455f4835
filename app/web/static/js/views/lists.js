// Browsing jobs, studies and files, newest first.

import { call, get } from "../api.js";
import { caption } from "../captions.js";
import { attempt, button, fill, h, heading, menu, table } from "../dom.js";
import { duration, gap, moment, NOTHING, number, shortId, whole } from "../format.js";
import { badge, statusOf } from "./status.js";

const PAGE = 20;
const REFRESH_MILLISECONDS = 1000;
const STATES = ["queued", "running", "finished", "failed", "cancelled"];

const numeric = (...titles) => titles.map((title) => [title, "number"]);
const link = (section, { id }) => [
  h("a", { href: `#/${section}/${id}`, class: "id" }, shortId(id)),
  caption(id) && h("span", { class: "hint" }, caption(id)),
];
const elapsed = ({ started_at: from, finished_at: to }) =>
  from && to && (new Date(to) - new Date(from)) / 1000;

const LISTS = {
  jobs: {
    title: "Jobs",
    route: "jobs",
    columns: [
      ["Job", "name"],
      ["Status"],
      ["Solver"],
      ...numeric("Objective", "Gap", "Time", "Submitted"),
    ],
    row(job) {
      const latest = job.result ?? job.progress ?? {};
      return [
        link("jobs", job),
        badge(statusOf(job)),
        latest.solver ?? NOTHING,
        number(latest.objective, 6),
        gap(latest.gap),
        duration(latest.seconds),
        moment(job.created_at),
      ];
    },
  },
  studies: {
    title: "Studies",
    route: "studies",
    columns: [["Study", "name"], ["State"], ...numeric("Time", "Submitted")],
    row: (study) => [
      link("studies", study),
      badge(study.state),
      duration(elapsed(study)),
      moment(study.created_at),
    ],
  },
  files: {
    title: "Files",
    route: "datasets",
    columns: [
      ["File", "name"],
      ...numeric("Rows", "Columns", "Uploaded", h("span", { class: "unseen" }, "Delete")),
    ],
    row: (file, remove) => [
      h("a", { href: `#/files/${file.id}` }, file.name),
      whole(file.rows),
      whole(file.column_count),
      moment(file.created_at),
      button("Delete", remove, { class: "small", "aria-label": `Delete ${file.name}` }),
    ],
  },
};

export function showList(view, section, signal) {
  const { title, route, columns, row } = LISTS[section];
  const [body, trouble] = [h("section", { class: "card list" }), h("div")];
  let [cursors, page, timer, asked] = [[], null, null, 0];

  const turn = (change) =>
    attempt(trouble, () => {
      change();
      return load();
    });
  const newer = button(
    "Newer",
    turn(() => cursors.pop()),
    { disabled: true },
  );
  const older = button(
    "Older",
    turn(() => cursors.push(page.next)),
    { disabled: true },
  );
  const states = [["", "All states"], ...STATES.map((state) => [state, state])];
  const filter = menu(
    "State",
    states,
    turn(() => (cursors = [])),
  );
  const remover = (file) =>
    attempt(trouble, async () => {
      if (!confirm(`Delete ${file.name}? Finished jobs keep their results.`)) return;
      await call("DELETE", `${route}/${file.id}`);
      await load();
    });

  function draw() {
    const focused = body.contains(document.activeElement) && document.activeElement.href;
    const rows = page.items.map((item) => row(item, remover(item)));
    const nothing = h(
      "p",
      { class: "empty" },
      `No ${section} here. `,
      h("a", { href: "#/" }, "Solve something"),
    );
    fill(body, rows.length ? table(title, columns, rows, "records") : nothing);
    [...body.querySelectorAll("a")].find((each) => each.href === focused)?.focus();
    [newer.disabled, older.disabled] = [cursors.length === 0, !page.next];
  }

  async function load() {
    clearTimeout(timer);
    const query = new URLSearchParams({ limit: PAGE });
    if (cursors.length) query.set("cursor", cursors.at(-1));
    if (filter.value) query.set("state", filter.value);
    const mine = ++asked;
    const reply = await get(`${route}?${query}`, signal);
    if (mine !== asked) return;
    page = reply;
    draw();
    const isLive = page.items.some((item) => item.done === false);
    if (isLive) timer = setTimeout(attempt(trouble, load), REFRESH_MILLISECONDS);
  }

  fill(view, heading(title, null, section !== "files" && filter, newer, older), trouble, body);
  return load();
}
