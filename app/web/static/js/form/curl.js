// The dialog that shows the curl call.

import { button, h, hint } from "../dom.js";
import { hasKey } from "../key.js";

export function showCurl(command) {
  const code = h("pre", { tabindex: 0 }, command);
  const said = h("span", { class: "hint", role: "status" });

  async function copy() {
    try {
      await navigator.clipboard.writeText(command);
      said.textContent = "Copied.";
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP, except on loopback.
      getSelection().selectAllChildren(code);
      said.textContent = "Selected. Press Ctrl+C or ⌘C to copy.";
    }
  }

  const dialog = h(
    "dialog",
    { class: "wide", "aria-label": "The curl call", close: () => dialog.remove() },
    h("h2", {}, "The same request from a shell"),
    hint(
      "It uses the file that you uploaded. ",
      hasKey() && "Set DUALGAP_API_KEY to your key first.",
    ),
    code,
    h(
      "div",
      { class: "actions" },
      button("Copy", copy, { class: "primary", autofocus: true }),
      button("Close", () => dialog.close()),
      said,
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
