// Headings, panels, key figures and small controls.

import { IS_EXPLORER, getPageColor, hasCard } from "../data/site.js";
import { h } from "../dom.js";
import { formatInteger, formatPercent, quoteShellWord } from "../format.js";
import { decodeName } from "../names.js";
import { buildScreenLink, getParameters } from "../router.js";

export function createHeading(title, description) {
  return h("hgroup", h("h1", title), h("p", description));
}

export function createPanel(title, description, ...children) {
  return h(
    "section.panel",
    { "aria-label": title },
    h("h2", title),
    description && h("p.description", description),
    children,
  );
}

export function createEmptyState(...children) {
  return h("p.empty", ...children);
}

/** Returns a label that is not a name from the log. */
export function createMutedText(text) {
  return h("span.muted", text);
}

/** Returns the command line that gives a screen's table. */
export function createCommandHint(command, ...options) {
  const filters = IS_EXPLORER ? getParameters().getAll("filter") : [];
  const words = [...options, ...filters.flatMap((filter) => ["--filter", filter])].map(quoteShellWord);
  return h("p.command", "On the command line: ", h("code", ["footpath", command, "LOG", ...words].join(" ")));
}

/** Returns a notice if any of the clicks in `totals` were inferred. */
export function createInferenceNotice({ clicks, clicks_inferred: inferredCount }) {
  if (!inferredCount) return null;
  const share = inferredCount === clicks ? "All" : `${formatPercent(inferredCount, clicks)} of the`;
  const text = `${share} ${formatInteger(clicks)} clicks behind this screen were inferred, not read from a referrer.`;
  return 2 * inferredCount > clicks
    ? h("p.notice.inference", `${text} Treat it as an estimate.`)
    : h("p.description.inference", text);
}

export function createFigure(label, value, note, change) {
  return h(
    ".figure",
    h("dt", label),
    h("dd.value", value),
    change && h("dd", change),
    note && h("dd.note", note),
  );
}

/** Returns the relative change from `baseline` to `current`, or null without a baseline. */
export function createChange(current, baseline, format = formatInteger) {
  if (baseline == null || current == null) return null;
  const [direction, arrow] =
    current > baseline ? ["up", "▲"] : current < baseline ? ["down", "▼"] : ["flat", "="];
  const size =
    baseline && current !== baseline ? ` ${formatPercent(Math.abs(current - baseline), baseline)}` : "";
  return h(`span.change.${direction}`, `${arrow}${size} `, createMutedText(`vs ${format(baseline)}`));
}

/** Returns a group of toggle buttons. `options` lists [value, label]. */
export function createToggleGroup({ id, label, options, selected, onSelect, variant = "toggles" }) {
  const buttons = options.map(([value, text]) =>
    h(
      "button",
      { id: `${id}-${value}`, "aria-pressed": value === selected, onclick: () => onSelect(value) },
      text,
    ),
  );
  return h(`.${variant}`, { role: "group", "aria-label": label }, buttons);
}

/** Returns a labelled drop-down list. `options` lists [value, label]. */
export function createSelect({ id, label, options, selected, onSelect = () => {} }) {
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === (selected ?? "") ? "" : null }, text),
  );
  const select = h("select", { id, onchange: () => onSelect(select.value) }, items);
  return h(".field", h("label", { for: id }, label), select);
}

/** Returns a page's name, which wraps at its slashes. */
export function createPageName(page, selector = "span.name", attributes = {}) {
  const segments = decodeName(page).split(/(?=\/)/);
  return h(
    selector,
    attributes,
    segments.map((segment, index) => [index > 0 && h("wbr"), segment]),
  );
}

/** Returns a page's name, linked to its card if it has one. */
export function createPageLink(page) {
  if (page == null) return createMutedText("–");
  return hasCard(page)
    ? createPageName(page, "a.name", { href: buildScreenLink("pages", { page }) })
    : createPageName(page);
}

export function createPageChips(pages, separator, createContent = createPageLink) {
  const chips = pages.map((page, index) => [
    index > 0 && h("span.separator", separator),
    h("span.chip", { style: `--hue: ${getPageColor(page)}` }, createContent(page)),
  ]);
  return h("span.chips", chips);
}

export function createRemoveButton(label, onclick) {
  return h("button.remove", { "aria-label": label, onclick }, "×");
}
