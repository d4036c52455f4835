// Shows each of the service's errors beside the field that it points at.

import { h } from "../dom.js";
import { controlOf, fieldsIn, newId, pointerOf } from "./fields.js";

export function clearErrors(root) {
  for (const message of root.querySelectorAll(".error")) message.remove();
  for (const control of root.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-errormessage");
  }
}

/** The innermost field that holds the value at `pointer`. */
function fieldFor(root, pointer) {
  const holders = fieldsIn(root).filter((node) => `${pointer}/`.startsWith(`${pointerOf(node)}/`));
  return holders.sort((a, b) => pointerOf(a).length - pointerOf(b).length).at(-1);
}

/** An error that belongs to no field goes in `otherwise`. */
export function showErrors(root, errors, otherwise) {
  for (const { pointer, detail } of errors) {
    const field = fieldFor(root, pointer);
    const message = h("p", { class: "error", role: "alert", id: newId() }, detail);
    const control = field && controlOf(field);
    (control?.closest(".field") ?? field ?? otherwise).append(message);
    (control ?? message).closest("details")?.setAttribute("open", "");
    control?.setAttribute("aria-invalid", "true");
    control?.setAttribute("aria-errormessage", message.id);
  }
  root.querySelector("[aria-invalid]")?.focus({ preventScroll: true });
  root.querySelector(".error")?.parentElement.scrollIntoView({ block: "nearest" });
}
