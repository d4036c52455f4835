// The form's values as a request, and that request as a shell command.

import { hasKey } from "../key.js";
import { readFields } from "./fields.js";

const LINE_LENGTH = 78;

/** As a person would write it: a bare type for `{type}`, and no word of a default. */
function shortened(job) {
  const bare = (object) => (Object.keys(object).length === 1 ? object.type : object);
  const unless = (byDefault, object) =>
    object && bare(object) !== byDefault ? bare(object) : undefined;
  return {
    ...job,
    loss: bare(job.loss),
    constraints: job.constraints?.map(bare),
    solver: unless("auto", job.solver),
    model: unless("linear", job.model),
  };
}

/** `prefix` turns a pointer into this request into a pointer of the form. */
export function requestOf(form) {
  const { job, ...study } = readFields(form);
  const kind = study.compare
    ? "comparison"
    : study.folds
      ? "cross-validation"
      : study.path && "path";
  const caption = [job.data.target, `${job.loss.type} loss`, kind].filter(Boolean).join(", ");
  return study.path || study.compare
    ? { route: "studies", body: { job: shortened(job), ...study }, prefix: "", caption }
    : { route: "jobs", body: shortened(job), prefix: "/job", caption };
}

// With JSON's escapes for these, the text cannot close the shell's quotes or steer a terminal.
const UNSAFE = /['!\u007f-\u009f\u2018-\u201b\u2028-\u202e\u2066-\u2069]/g;
const escaped = (text) =>
  text.replace(UNSAFE, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** JSON in which whatever fits on a line stays on one. */
function laidOut(value, indent = "") {
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  const inner = `${indent}  `;
  const parts = Array.isArray(value)
    ? value.map((item) => laidOut(item, inner))
    : Object.entries(value).map(([name, item]) => `${laidOut(name)}: ${laidOut(item, inner)}`);
  const line = parts.join(", ");
  if (line.length + indent.length <= LINE_LENGTH) return open + line + close;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}

export function curlCall({ route, body }) {
  const address = new URL(`v1/${route}`, location.origin + location.pathname).href;
  const sent = JSON.parse(JSON.stringify(body)); // which leaves out what is undefined
  return [
    `curl -s '${address.replaceAll("'", "%27")}'`,
    hasKey() && '-H "Authorization: Bearer $DUALGAP_API_KEY"',
    `-H 'Prefer: wait=60' --json '${escaped(laidOut(sent))}'`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
