// The form's values as a request, and that request as a shell command.

import { hasKey } from "../key.js";
import { readFields } from "./fields.js";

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

export function curlCall({ route, body }) {
  const address = new URL(`v1/${route}`, location.origin + location.pathname).href;
  const fields = Object.entries(body)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `  "${name}": ${escaped(JSON.stringify(value))}`);
  return [
    `curl -s '${address.replaceAll("'", "%27")}'`,
    hasKey() && '-H "Authorization: Bearer $DUALGAP_API_KEY"',
    `-H 'Prefer: wait=60' --json '{\n${fields.join(",\n")}\n}'`,
  ]
    .filter(Boolean)
    .join(" \\\n  ");
}
