// The screens that only a log supports: errors, site searches and robots.

import { createBars } from "../components/bars.js";
import {
  createCommandHint,
  createHeading,
  createMutedText,
  createPageLink,
  createPageName,
  createPanel,
} from "../components/layout.js";
import { createTable, defineBarColumn, defineNumberColumn, defineTextColumn } from "../components/table.js";
import { h } from "../dom.js";
import { formatCount, formatInteger, formatPercent } from "../format.js";
import { decodeName } from "../names.js";

function createOptions(noun, isTruncated, emptyText) {
  return {
    searchLabel: `Search ${noun}`,
    emptyText,
    truncationNote: isTruncated && `Only the top ${noun} are listed.`,
  };
}

export async function renderErrors({ load }) {
  const { rows, is_truncated: isTruncated } = await load("errors");
  const renderReferrer = ({ source, host }) =>
    source
      ? createPageLink(source)
      : host
        ? h("span.name", createMutedText("↗ "), decodeName(host))
        : createMutedText("Direct or unknown");
  const columns = [
    defineTextColumn("Page", "page", ({ page }) =>
      page == null ? createMutedText("–") : createPageName(page),
    ),
    defineTextColumn("Clicked on", "referrer", renderReferrer, (row) => row.source ?? row.host),
    defineNumberColumn("Status", "status", {
      format: (code) => h(code < 500 ? "span.tag" : "span.tag.severe", code),
    }),
    defineBarColumn("Visitors", "visitors", rows),
    defineNumberColumn("Requests", "requests"),
    defineNumberColumn("Exits", "exits", { description: "visits that ended on the error" }),
  ];
  return [
    createHeading(
      "Errors",
      "Broken links and server errors that people met. Robots and scanners are excluded.",
    ),
    h(
      "section.panel",
      createTable("errors", rows, columns, createOptions("errors", isTruncated, "Nobody met an error.")),
    ),
    createCommandHint("errors"),
  ];
}

export async function renderSearches({ load }) {
  const { rows, is_truncated: isTruncated, hidden_term_count: hiddenCount } = await load("searches");
  const columns = [
    defineTextColumn("Term", "term"),
    defineBarColumn("Searches", "searches", rows),
    defineNumberColumn("Visitors", "visitors"),
    defineNumberColumn("No click", "no_click_rate", {
      format: (rate) => formatPercent(rate),
      description: "searches after which no result was opened",
    }),
  ];
  const privacyNote =
    hiddenCount > 0 &&
    `The report omits ${formatCount(hiddenCount, "term")} that fewer than three visitors used.`;
  const options = createOptions("terms", isTruncated, privacyNote || "Nobody searched the site.");
  return [
    createHeading("Searches", `What people searched the site for. ${privacyNote || ""}`),
    h(
      "section.panel",
      createTable("searches", rows, columns, {
        ...options,
        truncationNote: options.truncationNote || privacyNote,
      }),
    ),
    createCommandHint("searches"),
  ];
}

export async function renderRobots({ load }) {
  const { rows, is_truncated: isTruncated } = await load("robots");
  const columns = [
    defineTextColumn("Robot", "name"),
    defineTextColumn("Category", "category", ({ category }) => (category === "ai" ? "AI" : category)),
    defineBarColumn("Requests", "requests", rows),
    defineNumberColumn("Pages", "page_count"),
    defineNumberColumn("Visits sent", "visits", {
      format: (visits, row) => [createMutedText(`${row.source_name} `), formatInteger(visits)],
      description: "visits by people that came from the robot's service",
    }),
  ];
  const renderDetail = ({ top_pages: pages, requests }) =>
    createBars(
      "robot-pages",
      pages.map(({ page, requests }) => ({ text: page, label: createPageName(page), count: requests })),
      requests,
      { emptyText: "No page is listed for it." },
    );
  const categories = d3.rollups(
    rows,
    (group) => d3.sum(group, ({ requests }) => requests),
    ({ category }) => category,
  );
  const categoryBars = d3
    .sort(categories, ([, count]) => -count)
    .map(([category, count]) => ({ text: category === "ai" ? "AI" : category, count }));
  return [
    createHeading(
      "Robots",
      "Their requests in the whole log, whatever the filters and dates. Open a row to see the pages that it read most.",
    ),
    h(
      "section.panel",
      createTable("robots", rows, columns, {
        ...createOptions("robots", isTruncated, "No robot was found."),
        renderDetail,
        initialRowCount: 20,
      }),
    ),
    rows.length > 0 &&
      createPanel(
        "Categories",
        "The requests of the robots above",
        createBars(
          "categories",
          categoryBars,
          d3.sum(rows, ({ requests }) => requests),
        ),
      ),
    createCommandHint("robots"),
  ];
}
