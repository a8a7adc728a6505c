// The visits that the explorer shows: the period, the filters and the comparison in the URL.

import { addDays } from "./format.js";
import { decodeName } from "./names.js";
import { getParameters, updateParameters } from "./router.js";

export const KEY_LABELS = new Map(
  Object.entries({
    channel: "Channel",
    source_name: "Source",
    source: "Referrer",
    medium: "Medium",
    campaign: "Campaign",
    device: "Device",
    browser: "Browser",
    os: "System",
    country: "Country",
    is_returning: "Visitor",
    page: "Page",
    entry: "Entry",
    exit: "Exit",
    exit_error: "Exit error",
  }),
);

// Each preset ends on the log's last day, so that it also suits an old log.
export const PERIOD_PRESETS = new Map([
  ["1d", { label: "Last day", dayCount: 1 }],
  ["7d", { label: "Last 7 days", dayCount: 7 }],
  ["28d", { label: "Last 28 days", dayCount: 28 }],
  ["91d", { label: "Last 91 days", dayCount: 91 }],
  ["365d", { label: "Last 365 days", dayCount: 365 }],
]);

const VALUE_LABELS = {
  channel: { ai: "AI assistants" },
  is_returning: { true: "Returning", false: "New" },
};
const countryNames = new Intl.DisplayNames("en", { type: "region" });

export function formatKey(key) {
  return KEY_LABELS.get(key) ?? key;
}

export function formatValue(key, value) {
  if (value == null || value === "") return key.startsWith("source") ? "Direct or none" : "(none)";
  if (Object.hasOwn(VALUE_LABELS[key] ?? {}, value)) return VALUE_LABELS[key][value];
  if (key === "country" && /^[A-Z]{2}$/.test(value)) return countryNames.of(value);
  if (key === "channel" || key === "device") return value[0].toUpperCase() + value.slice(1);
  return decodeName(String(value));
}

/** Splits a filter such as `device!=mobile` or `views>3`. */
function parseFilter(filter) {
  const [, key, operator, value] = filter.match(/^(\w*)([!<>=]{0,2})(.*)$/s);
  return { key, operator, value };
}

export function addFilter(key, value, operator = "=") {
  const filters = new Set(getParameters().getAll("filter")).add(`${key}${operator}${value ?? ""}`);
  updateParameters({ filter: [...filters] });
}

/** Returns the API parameters that select visits, given the last day of the log. */
export function getScope(lastDay) {
  const parameters = getParameters();
  const preset = lastDay && PERIOD_PRESETS.get(parameters.get("period"));
  return {
    filter: parameters.getAll("filter"),
    since: preset ? addDays(lastDay, 1 - preset.dayCount) : parameters.get("since"),
    until: preset ? lastDay : parameters.get("until"),
    compare: parameters.get("compare"),
  };
}

export function describeFilter(filter) {
  const { key, operator, value } = parseFilter(filter);
  return `${formatKey(key)} ${{ "=": "is", "!=": "is not" }[operator] ?? operator} ${formatValue(key, value)}`;
}

export function describeComparison(compare) {
  return { previous: "the previous period", others: "all other visits" }[compare] ?? describeFilter(compare);
}
