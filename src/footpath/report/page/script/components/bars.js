// A ranking drawn as horizontal bars.

import { h } from "../dom.js";
import { formatInteger, formatPercent } from "../format.js";
import { getParameters, saveParameters } from "../router.js";
import { createCsvButton } from "./csv.js";
import { createEmptyState, createMutedText } from "./layout.js";

/** Returns a row whose label is not a name from the log. */
export function createMutedRow(text, count) {
  return { text, label: createMutedText(text), count };
}

export function sortByCount(rows) {
  return d3.sort(rows, ({ count }) => -count);
}

/**
 * Each row is { text, count, label, isLowerBound }, where `label` is an optional element to show for `text`.
 * Shares are of `total`. Rows past `visibleCount` are collapsed. `id` names the URL parameter and the CSV file.
 */
export function createBars(id, allRows, total, { visibleCount = Infinity, emptyText = "None." } = {}) {
  const rows = allRows.filter(({ count }) => count > 0);
  if (!rows.length) return createEmptyState(emptyText);
  const maxCount = d3.max(rows.slice(0, visibleCount), ({ count }) => count);
  const items = rows.map(({ text, label, count, isLowerBound }) =>
    h(
      "li",
      h("span.bar", { style: `--share: ${Math.min(100, (100 * count) / maxCount)}%` }, label ?? text),
      h("span.count", isLowerBound && "≥ ", formatInteger(count)),
      h("span.share", formatPercent(count, total)),
    ),
  );
  const isExpanded = () => getParameters().has(`${id}.all`);
  const onclick = () => {
    saveParameters({ [`${id}.all`]: isExpanded() ? null : 1 });
    draw();
  };
  const toggle = h("button.more", { id: `${id}-more`, onclick });
  function draw() {
    const isCollapsed = !isExpanded();
    for (const item of items.slice(visibleCount)) item.hidden = isCollapsed;
    toggle.textContent = isCollapsed ? `Show ${rows.length - visibleCount} more` : "Show fewer";
  }
  draw();
  const getCsvRows = () => [
    ["name", "count", "share"],
    ...rows.map(({ text, count }) => [text, count, count / total]),
  ];
  return [
    h("ol.bars", items),
    h(".footer", rows.length > visibleCount && toggle, createCsvButton(id, getCsvRows)),
  ];
}
