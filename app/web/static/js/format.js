// Numbers and times as people read them.

export const NOTHING = "–";

/** A bound stays true in print if it is rounded away from what it bounds: "floor" or "ceil". */
export function number(value, digits = 4, roundingMode = "halfExpand") {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  const notation = size > 0 && (size < 1e-4 || size >= 1e9) ? "scientific" : "standard";
  const style = { notation, roundingMode, maximumSignificantDigits: digits, useGrouping: false };
  return (value + 0).toLocaleString("en-US", style).replace("E", "e");
}

export const gap = (value) => number(value, 2, "ceil");

export const whole = (value) =>
  value == null ? NOTHING : Math.round(value).toLocaleString("en-US");

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds == null) return NOTHING;
  if (seconds < 1) return `${number(seconds * 1000, 3)} ms`;
  return seconds < 120 ? `${number(seconds, 3)} s` : `${number(seconds / 60, 3)} min`;
}

export const moment = (text) =>
  new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const shortId = (id) => id.slice(0, 8);
