// Frequent paths, each with sample visits drawn as trees.

import {
  createCommandHint,
  createHeading,
  createMutedText,
  createPageLink,
  createPageName,
  createToggleGroup,
} from "../components/layout.js";
import {
  createTable,
  defineBarColumn,
  defineNumberColumn,
  definePageListColumn,
} from "../components/table.js";
import { hasCard, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatDuration, formatPrecisePercent } from "../format.js";
import { buildScreenLink, updateParameters } from "../router.js";

const NO_PARENT = -1;

export async function renderPaths({ parameters, load }) {
  const hasGaps = parameters.get("kind") === "gapped";
  const [{ rows, error, is_truncated: isTruncated }, totals] = await Promise.all([
    load("patterns", { gaps: hasGaps }),
    load("totals"),
  ]);
  const columns = [
    definePageListColumn("Pages", "pages", hasGaps ? "⋯" : "→", createPageName),
    defineNumberColumn("Length", "length", { getValue: (row) => row.pages.length }),
    defineBarColumn("Visits", "visits", rows),
    !hasGaps &&
      defineNumberColumn("Paths", "count", { description: "a visit with Back clicks or tabs has several" }),
    defineNumberColumn("Support", "support", {
      format: formatPrecisePercent,
      description: `the share of all ${hasGaps ? "visits" : "paths"}`,
    }),
  ];
  const tools = createToggleGroup({
    id: "kind",
    label: "Kind of pattern",
    options: [
      ["patterns", "Click by click"],
      ["gapped", "With gaps"],
    ],
    selected: hasGaps ? "gapped" : "patterns",
    onSelect: (kind) => updateParameters({ kind, "paths.open": null }),
  });
  const table = createTable("paths", rows, columns, {
    tools,
    searchLabel: "Search pages",
    renderDetail: (row) => renderExamples(row, hasGaps),
    emptyText: error ?? explainMissingPaths(totals, hasGaps),
    truncationNote:
      isTruncated &&
      "Only the most frequent paths are listed. A page's card shows the rarer clicks to and from it.",
  });
  const description = hasGaps
    ? "Pages seen in this order, with anything in between."
    : "Pages that each led to the next.";
  return [
    createHeading("Frequent paths", `${description} Open a row to see real visits.`),
    h("section.panel", table),
    hasGaps ? createCommandHint("patterns", "--gaps") : createCommandHint("patterns"),
  ];
}

export function explainMissingPaths({ views, visits, clicks }, hasGaps = false) {
  if (views === visits) return "Every visit has a single view.";
  if (hasGaps || clicks) return "No sequence of different pages was found.";
  return "Some visits have several views, but none was reached by a click on another: each came from outside, or without a referrer.";
}

function renderExamples({ pages, examples }, hasGaps) {
  const [page, ...laterPages] = pages;
  const followed = Object.fromEntries(laterPages.map((name, index) => [`follow${index + 1}`, name]));
  const isInFlow = !hasGaps && laterPages.length <= site.status.max_steps && pages.every(hasCard);
  return [
    h(".samples", examples.map(createVisitTree)),
    isInFlow &&
      h("a", { href: buildScreenLink("flow", { page, ...followed }) }, "Follow this path in the flow"),
  ];
}

/** Each view is below the one that it was clicked on. Only a branch is indented, so that deep paths stay wide. */
function createVisitTree({ views: viewCount, page, parent, seconds, marked }, index) {
  const children = d3.group(page.keys(), (view) => Math.max(parent[view], NO_PARENT));
  const createView = (view) =>
    h(
      `.view${marked.includes(view) ? ".marked" : ""}${children.has(view) ? ".has-children" : ""}`,
      h("span.order", view + 1),
      createPageLink(page[view]),
      parent[view] >= 0 && parent[view] !== view - 1 && h("span.tag", "Back or tab"),
      parent[view] < NO_PARENT && h("span.tag", "from a view not drawn"),
      h("span.share", `+${formatDuration(seconds[view])}`),
    );
  const createList = (views) =>
    h(
      "ul",
      views.map((view) => h("li", createSubtree(view))),
    );
  const createSubtree = (view) => {
    const childViews = children.get(view) ?? [];
    return [createView(view), childViews.length > 1 ? createList(childViews) : childViews.map(createSubtree)];
  };
  const size = `${page.length < viewCount ? `${page.length} of ` : ""}${formatCount(viewCount, "view")}`;
  return h(
    "figure.tree",
    h("figcaption", `Sample visit ${index + 1}`, createMutedText(` · ${size}`)),
    createList(children.get(NO_PARENT)),
  );
}
