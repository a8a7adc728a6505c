// The screens that suggest changes: detours, prefetching, association rules, segments and unused links.

import { createCsvButton } from "../components/csv.js";
import {
  createCommandHint,
  createEmptyState,
  createHeading,
  createPageChips,
  createPanel,
} from "../components/layout.js";
import {
  createTable,
  defineBarColumn,
  defineNumberColumn,
  definePageColumn,
  definePageListColumn,
  defineTextColumn,
} from "../components/table.js";
import { h } from "../dom.js";
import {
  formatCount,
  formatDecimal,
  formatDuration,
  formatInteger,
  formatPercent,
  formatPrecisePercent,
} from "../format.js";
import { decodeName } from "../names.js";

const searchLabel = "Search pages";
const formatShare = (share) => formatPercent(share);

export async function renderDetours({ load }) {
  const { rows } = await load("detours");
  const columns = [
    definePageColumn("Add a link on", "source"),
    definePageColumn("To", "target"),
    defineBarColumn("Visits", "visits", rows, "those that the link would have helped"),
    defineNumberColumn("Share", "share", {
      format: formatShare,
      description: "of the views of the first page",
    }),
    defineNumberColumn("Visitors", "visitors"),
    definePageColumn("Now found from", "found_from"),
    defineNumberColumn("Time lost", "median_seconds", { format: formatDuration, description: "the median" }),
  ];
  const evidence = {
    links: "Each of these links is missing from the site's links.",
    referrers:
      "No referrer in the log shows a click on any of these links. With --links, the site's own links decide.",
  }[rows[0]?.evidence];
  const emptyText =
    "No link can be suggested. That needs several people who took the same detour, and referrers or --links to show that the link is missing.";
  return [
    createHeading(
      "Detours",
      "People looked on one page, turned back, and settled on another. These links would save the trip.",
    ),
    h("section.panel", createTable("detours", rows, columns, { searchLabel, emptyText })),
    evidence && h("p.description", evidence),
    createCommandHint("detours"),
  ];
}

export async function renderPrefetch({ load }) {
  const { rows, rules, empty_reason: emptyReason } = await load("prefetch");
  const columns = [
    definePageColumn("On", "page"),
    defineTextColumn("Load early", "url", (row) => h("span.name", decodeName(row.url))),
    defineBarColumn("Clicks", "clicks", rows),
    defineNumberColumn("Chance", "probability", {
      format: formatShare,
      description: "the share of views that led there",
    }),
  ];
  const tag = "script"; // Written literally, the tag would end the element that this module is inlined in.
  const snippet = `<${tag} type="speculationrules">\n${rules}\n</${tag}>`;
  const code = h("pre", { tabindex: 0 }, snippet);
  const copySnippet = async ({ target }) => {
    getSelection().selectAllChildren(code);
    const isCopied = await navigator.clipboard?.writeText(snippet).then(
      () => true,
      () => false,
    );
    target.textContent = isCopied ? "Copied" : "Selected";
  };
  const emptyText = emptyReason ?? "No next page is both likely and safe enough.";
  return [
    createHeading(
      "Prefetch",
      "Likely next pages that a browser can load early. URLs that may change something are omitted.",
    ),
    h(
      "section.panel",
      createTable("prefetch", rows, columns, { searchLabel, initialRowCount: 12, emptyText }),
    ),
    rows.length > 0 &&
      createPanel(
        "Speculation Rules",
        "Add this to your pages.",
        code,
        h("button.button", { onclick: copySnippet }, "Copy"),
      ),
    createCommandHint("prefetch"),
  ];
}

export async function renderRules({ load }) {
  const { rows, error, is_truncated: isTruncated } = await load("rules");
  const columns = [
    definePageListColumn("Visits that see", "antecedent", "+"),
    definePageListColumn("Also see", "consequent", "+"),
    defineBarColumn("Visits", "visits", rows),
    defineNumberColumn("Support", "support", {
      format: formatPrecisePercent,
      description: "the share of all visits that see both",
    }),
    defineNumberColumn("Confidence", "confidence", {
      format: formatShare,
      description: "the share of visits with the first that see the second",
    }),
    defineNumberColumn("Lift", "lift", {
      format: (lift) => `${formatDecimal(lift)}×`,
      description: "how many times as often as by chance",
    }),
  ];
  const options = {
    searchLabel,
    emptyText: error ?? "No pages are seen together by enough visits.",
    truncationNote: isTruncated && "Only the top rules are listed.",
  };
  return [
    createHeading("Seen together", "Association rules: pages that the same visits see, in any order."),
    h("section.panel", createTable("rules", rows, columns, options)),
    createCommandHint("rules"),
  ];
}

export async function renderSegments({ load }) {
  const { rows } = await load("segments");
  const panels = rows.map(
    ({ title, title_coverage: titleCoverage, visits, share, mean_views: meanViews, pages }) =>
      createPanel(
        decodeName(title),
        titleCoverage == null
          ? "No page or section is in most of these visits"
          : `${formatPercent(titleCoverage)} of these visits saw this`,
        h("p.portion", { style: `--share: ${100 * share}%` }, formatPercent(share)),
        h(
          "p.description.size",
          `${formatCount(visits, "visit")}, of ${formatDecimal(meanViews)} views on average`,
        ),
        h(
          "ul.typical-pages",
          pages.map((page) => h("li", createPageChips([page], ""))),
        ),
      ),
  );
  const getCsvRows = () => [Object.keys(rows[0]), ...rows.map(Object.values)];
  return [
    createHeading(
      "Segments",
      "Groups of visits that see similar pages. Each lists the pages that are typical of it, and its share of all visits.",
    ),
    rows.length
      ? [h(".columns.many", panels), h(".footer", createCsvButton("segments", getCsvRows))]
      : h("section.panel", createEmptyState("There are too few visits to group.")),
    createCommandHint("segments"),
  ];
}

export async function renderUnused({ load }) {
  const { given, links, linkCount, pages, pageCount, has_statuses: hasStatuses } = await load("unused");
  const describeTruncation = (rows, count) =>
    rows.length < count ? `Only the first ${formatInteger(rows.length)} are listed.` : "";
  const [linkNote, pageNote] = [describeTruncation(links, linkCount), describeTruncation(pages, pageCount)];
  const linkColumns = [
    definePageColumn("On", "source"),
    definePageColumn("To", "target"),
    defineBarColumn("Times shown", "views", links),
  ];
  const pageColumns = [definePageColumn("Page", "page"), defineBarColumn("Links to it", "links", pages)];
  return [
    createHeading("Unused", "What the site offers and nobody took in this period."),
    hasStatuses === false &&
      h(
        "p.notice",
        "This input has no redirects or errors, so a link that was clicked into one is listed as never followed.",
      ),
    createPanel(
      "Links that nobody follows",
      `${formatInteger(linkCount)} of ${formatCount(given, "link")} were on a viewed page and never followed. ${linkNote}`,
      createTable("links", links, linkColumns, {
        searchLabel,
        initialRowCount: 10,
        truncationNote: linkNote,
      }),
    ),
    createPanel(
      "Pages that nobody reaches",
      `${formatCount(pageCount, "page")} of the site had no view. ${pageNote}`,
      createTable("pages", pages, pageColumns, { searchLabel, truncationNote: pageNote }),
    ),
  ];
}
