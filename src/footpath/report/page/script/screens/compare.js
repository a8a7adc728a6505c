// The differences between the selected visits and a baseline that are unlikely to be chance.

import { createEmptyState, createHeading, createPageChips } from "../components/layout.js";
import { createTable, defineNumberColumn, defineTextColumn } from "../components/table.js";
import { listGoals, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatInteger, formatRate } from "../format.js";
import { decodeName } from "../names.js";
import { buildLink } from "../router.js";
import { describeComparison } from "../scope.js";

const KIND_LABELS = {
  page: "Saw",
  entry: "Entered on",
  source: "Came from",
  goal: "Goal",
  click: "Clicked",
  path: "Path",
};

export async function renderCompare({ parameters, load }) {
  const heading = createHeading(
    "Compare",
    "What differs from the baseline by more than chance, largest change first.",
  );
  if (!parameters.has("compare")) return [heading, createSuggestions()];
  const {
    rows,
    is_truncated: isTruncated,
    visits,
    baseline_visits: baselineVisits,
  } = await load("compare", { goal: listGoals() });
  const formatChange = (change) =>
    h(
      `span.change.${change > 0 ? "up" : "down"}`,
      `${change > 0 ? "▲" : "▼"} ${formatInteger(Math.abs(change))}`,
    );
  const columns = [
    defineTextColumn("Kind", "kind", (row) => KIND_LABELS[row.kind] ?? row.kind),
    defineTextColumn("What", "pages", ({ kind, pages }) =>
      kind === "source"
        ? h("span.name", decodeName(pages[0] ?? "Direct or none"))
        : createPageChips(pages, "→"),
    ),
    defineNumberColumn("Baseline", "baseline_rate", {
      format: formatRate,
      description: "a share of visits; for a click or path, of those that got as far as its last click",
    }),
    defineNumberColumn("Selected", "current_rate", { format: formatRate }),
    defineNumberColumn("Change", "change", {
      format: formatChange,
      description: "the visits gained or lost, against the baseline's rate",
    }),
    defineNumberColumn("q-value", "q_value", {
      format: (value) => (value < 0.001 ? "<0.001" : value.toFixed(3)),
      description: "the expected share of false findings among those this strong",
    }),
  ];
  const sizes = `${formatCount(visits, "selected visit")}, against ${formatInteger(baselineVisits)} in the baseline: ${describeComparison(parameters.get("compare"))}.`;
  const emptyText = baselineVisits
    ? "No difference is larger than chance would give."
    : "The baseline has no visits.";
  const options = {
    searchLabel: "Search pages",
    emptyText,
    truncationNote: isTruncated && "Only the largest changes are listed.",
  };
  return [heading, h("section.panel", h("h2", sizes), createTable("compare", rows, columns, options))];
}

function createSuggestions() {
  const createLink = (text, changes) => h("a.button", { href: buildLink(changes) }, text);
  return h(
    "section.panel.state",
    createEmptyState("Choose a baseline under Compare, above, or start with one of these."),
    h(
      ".tools",
      createLink("Last 7 days vs the 7 before", {
        period: "7d",
        since: null,
        until: null,
        compare: "previous",
      }),
      site.status.keys.includes("device") &&
        createLink("Mobile vs all other visits", { filter: "device=mobile", compare: "others" }),
      createLink("Returning vs new visitors", { filter: "is_returning=true", compare: "others" }),
    ),
  );
}
