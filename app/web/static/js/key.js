// The API key. It is asked for when the service answers 401, and lasts as long as the tab.

const STORED = "dualgap-key";
const [dialog, input, refusal, forget] = ["key-dialog", "key", "key-error", "key-forget"].map(
  (id) => document.getElementById(id),
);
let asking = null;

export const hasKey = () => sessionStorage.getItem(STORED) !== null;

export const keyHeader = () =>
  hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(STORED)}` } : {};

/** Calls that are refused together share one question. */
export function askForKey() {
  refusal.hidden = !hasKey();
  if (!dialog.open) dialog.showModal();
  return (asking ??= Promise.withResolvers()).promise;
}

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(STORED, input.value.trim());
  input.value = "";
  forget.hidden = false;
  asking.resolve();
  asking = null;
  dialog.close();
});

// Nothing works without a key, so Escape does not leave a page that looks ready and is not.
dialog.addEventListener("close", () => asking && !dialog.open && dialog.showModal());

forget.hidden = !hasKey();
forget.addEventListener("click", () => {
  sessionStorage.clear();
  location.replace(location.pathname);
});
