// The form's first step: a file, dropped or chosen, and how to read it.

import { upload } from "../api.js";
import { announce, button, fill, h, hint } from "../dom.js";
import { counted } from "../format.js";
import { clearErrors, showErrors } from "./errors.js";
import { folded, input, readFields, select, step } from "./fields.js";

const text = (pointer, label, placeholder = "") =>
  input(pointer, label, { kind: "text", placeholder });
const choice = (pointer, label, pairs) =>
  select(pointer, label, [["", "automatic"], ...pairs], { short: true });

const FORMATS = ["csv", "tsv", "txt", "parquet", "xlsx", "npz", "libsvm"];
const DELIMITERS = { ",": "comma", ";": "semicolon", "\t": "tab", " ": "space", "|": "bar" };

const readingFields = () => [
  choice(
    "/format",
    "Format",
    FORMATS.map((format) => [format, format]),
  ),
  choice("/header", "Header row", Object.entries({ true: "yes", false: "no" })),
  choice("/delimiter", "Delimiter", Object.entries(DELIMITERS)),
  choice("/decimal", "Decimal mark", Object.entries({ ".": "point", ",": "comma" })),
  text("/missing_values", "Missing values", "?,-999"),
  text("/encoding", "Encoding", "automatic"),
  text("/skip_rows", "Skip rows", "automatic"),
  text("/sheet", "Sheet"),
  text("/columns", "Column names", "a,b,c"),
];

export function createSource(onUploaded) {
  const chooser = h("input", { type: "file", class: "unseen", "aria-label": "Data file" });
  const words = h("span");
  const zone = h("label", { class: "dropzone" }, chooser, words);
  const status = h("div", { class: "field" });
  const reading = h("div", { class: "field" });
  const node = step("Data", zone, status, reading);
  let sending = new AbortController();
  let sentId = null;

  function show(dataset) {
    zone.classList.toggle("filled", Boolean(dataset));
    if (dataset?.id !== sentId) fill(reading);
    const size = dataset && [counted(dataset.rows, "row"), counted(dataset.column_count, "column")];
    fill(
      words,
      dataset && h("span", { class: "replace" }, "Replace"),
      h("strong", {}, dataset?.name ?? "Drop a file, or choose one"),
      size ? size.join(", ") : "CSV, Excel, Parquet, npz or LIBSVM",
    );
  }

  async function send(file) {
    sending.abort();
    const { signal } = (sending = new AbortController());
    const [bar, doing] = [h("progress", { "aria-label": "Upload" }), hint(`Sending ${file.name}…`)];
    const onProgress = (share) => {
      if (share < 1) return (bar.value = share);
      bar.removeAttribute("value");
      fill(doing, `Reading ${file.name}…`);
    };
    clearErrors(node);
    fill(status, bar, doing);
    try {
      const dataset = await upload(file, readFields(reading), { signal, onProgress });
      fill(status);
      sentId = dataset.id;
      announce(`${dataset.name} has ${counted(dataset.rows, "row")}.`);
      onUploaded(dataset);
    } catch (error) {
      if (signal.aborted) return;
      if (!error.errors) throw error;
      fill(status, hint(`${file.name} was not read.`));
      showErrors(node, error.errors, status);
    }
  }

  function take(file) {
    if (!file) return;
    const again = button("Read again", () => send(file));
    fill(
      reading,
      folded("How to read the file", readingFields(), h("div", { class: "field" }, again)),
    );
    send(file);
  }

  chooser.addEventListener("change", () => {
    take(chooser.files[0]);
    chooser.value = ""; // so that the same file, once edited, can be chosen again
  });
  // The whole window takes a drop: a near miss would otherwise open the file in place of the page.
  for (const type of ["dragover", "dragleave", "drop"]) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type !== "drop") return;
      if (document.body.dataset.layout === "alone") location.hash = "#/";
      take(event.dataTransfer.files[0]);
    });
  }
  show(null);
  return { node, show };
}
