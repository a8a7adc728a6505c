// The list of pages, and each page's card.

import { createBars, createMutedRow, sortByCount } from "../components/bars.js";
import {
  createCommandHint,
  createFigure,
  createHeading,
  createMutedText,
  createPageChips,
  createPageLink,
  createPanel,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import { createTable, defineBarColumn, defineNumberColumn, definePageColumn } from "../components/table.js";
import { IS_EXPLORER, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatDuration, formatDurationBins, formatInteger, formatPercent } from "../format.js";
import { decodeName } from "../names.js";
import { buildScreenLink, navigate } from "../router.js";
import { addFilter } from "../scope.js";

const NEIGHBOR_COUNT = 60;
const VISIBLE_ROW_COUNT = 10;

export function renderPages(context) {
  return context.parameters.has("page") ? renderCard(context) : renderList(context);
}

function createCardPicker(selected) {
  const onSelect = (page) => navigate(buildScreenLink("pages", { page }));
  return createPicker({ id: "card-page", label: "Page", items: site.pages, selected, onSelect });
}

async function renderList({ load }) {
  const [{ rows }, totals] = await Promise.all([load("pages"), load("totals")]);
  const defineShareColumn = (title, key, description) =>
    defineNumberColumn(title, `${key}_share`, {
      getValue: (row) => row[key] / row.views,
      format: (share) => formatPercent(share),
      description,
    });
  const columns = [
    definePageColumn("Page", "page"),
    defineBarColumn("Views", "views", rows),
    defineNumberColumn("Entries", "entries"),
    defineNumberColumn("Exits", "exits"),
    defineShareColumn("Left", "left", "views with no click from them"),
    defineShareColumn("Turned back", "back", "views after which the next click was on an earlier page"),
    defineNumberColumn("Time on page", "mean_seconds", {
      format: formatDuration,
      description: "the mean time to the visit's next view",
    }),
  ];
  const truncationNote =
    rows.length < totals.pages
      ? `Only the ${formatInteger(rows.length)} most viewed of ${formatInteger(totals.pages)} pages are listed. `
      : "";
  const tools = IS_EXPLORER && truncationNote && createCardPicker(null);
  return [
    createHeading("Pages", `${truncationNote}Open a page to see where people came from and where they went.`),
    h(
      "section.panel",
      createTable("pages", rows, columns, { searchLabel: "Search pages", truncationNote, tools }),
    ),
  ];
}

async function renderCard({ parameters, load }) {
  const page = parameters.get("page");
  const loadNeighbors = async (direction) =>
    (await load("flow", { page, direction, steps: 1, branches: [`1:${NEIGHBOR_COUNT}`], compare: null }))
      .columns[1] ?? [];
  const [card, totals, previous, next] = await Promise.all([
    load("page", { page }),
    load("totals"),
    loadNeighbors("back"),
    loadNeighbors("forward"),
  ]);
  const { views } = card;
  const timedCount = d3.sum(card.dwell_counts);
  const dwellRows = formatDurationBins(card.dwell_edges).map((text, index) => ({
    text,
    count: card.dwell_counts[index],
  }));
  const extraClicks = d3.sum(next, ({ count }) => count) - views;
  const extraNote =
    extraClicks > 0
      ? `. With ${formatCount(extraClicks, "further click")} after Back or for a tab, they sum to over 100%.`
      : "";
  const options = { visibleCount: VISIBLE_ROW_COUNT };
  return [
    h(
      "hgroup",
      h("p", h("a", { href: buildScreenLink("pages") }, "← All pages")),
      h("h1.name", decodeName(card.page)),
    ),
    h(
      ".tools",
      createCardPicker(card.page),
      IS_EXPLORER &&
        h(
          "button.button",
          { id: "filter-page", onclick: () => addFilter("page", card.page) },
          "Filter by this page",
        ),
      h("a.button", { href: buildScreenLink("flow", { page, direction: "back" }) }, "Flow to here"),
      h("a.button", { href: buildScreenLink("flow", { page }) }, "Flow from here"),
    ),
    h(
      "dl.figures",
      createFigure("Views", formatInteger(views), `${formatPercent(views, totals.views)} of all views`),
      createFigure("Entries", formatInteger(card.entries), "visits started here"),
      createFigure("Exits", formatInteger(card.exits), "visits ended here"),
      createFigure("Left", formatInteger(card.left), `${formatPercent(card.left, views)} of views`),
      createFigure("Turned back", formatInteger(card.back), `${formatPercent(card.back, views)} of views`),
      createFigure(
        "Time on page",
        formatDuration(card.mean_seconds),
        timedCount ? `mean of ${formatCount(timedCount, "view")}` : "no view had another after it",
      ),
    ),
    h(
      ".columns",
      createPanel(
        "Came from",
        `Shares of ${formatCount(views, "view")}`,
        createBars("previous", listOrigins(card, previous), views, options),
      ),
      createPanel(
        "Went to",
        `Shares of ${formatCount(views, "view")}${extraNote}`,
        createBars("next", listDestinations(card, next), views, options),
      ),
    ),
    h(
      ".columns",
      createPanel(
        "Time on page",
        "Until the visit's next view. A log cannot time a visit's last.",
        createBars("dwell", dwellRows, timedCount),
      ),
      card.response_time && createResponseTimePanel(card.response_time),
    ),
    createPatternsPanel(card.page, totals, load),
    createCommandHint("next", "--page", card.page),
  ];
}

function createResponseTimePanel(times) {
  const formatMilliseconds = (value) => `${formatInteger(Math.round(value))} ms`;
  const comparison = `${formatPercent(times.slow_exit_rate)} of ${formatCount(times.slow_views, "slower view")} ended their visit, against ${formatPercent(times.fast_exit_rate)} of the others`;
  const threshold = formatMilliseconds(times.slow_ms);
  const verdict = times.loses_visits
    ? h("p.notice", `Responses over ${threshold} lose people: ${comparison}.`)
    : h(
        "p.description",
        times.slow_views
          ? `There is no clear sign that responses over ${threshold} lose people: ${comparison}.`
          : `No response took over ${threshold}.`,
      );
  return createPanel(
    "Response time",
    `The server's, in ${formatCount(times.views, "view")}`,
    h(
      "dl.figures.pair",
      createFigure("Median", formatMilliseconds(times.median_ms)),
      createFigure("95th percentile", formatMilliseconds(times.p95_ms)),
    ),
    verdict,
  );
}

/** Mining takes longer than the rest of the card, so the panel is filled when it is done. */
function createPatternsPanel(page, totals, load) {
  const placeholder = h("p.empty", "Loading…");
  const showPatterns = ({ rows, error }) => {
    const bars = rows
      .filter(({ pages }) => pages.includes(page))
      .map(({ pages, visits }) => ({ text: pages, label: createPageChips(pages, "→"), count: visits }));
    const emptyText =
      error ?? `None of the ${formatCount(rows.length, "most frequent path")} passes this page.`;
    placeholder.replaceWith(
      ...[createBars("patterns", bars, totals.visits, { visibleCount: 8, emptyText })].flat(),
    );
  };
  load("patterns").then(showPatterns, (error) => (placeholder.textContent = error.message));
  return createPanel("Frequent paths through here", "By visits, and as a share of all visits", placeholder);
}

function listPageRows(nodes) {
  return nodes
    .filter(({ kind }) => kind === "page")
    .map(({ page, count }) => ({ text: page, label: createPageLink(page), count }));
}

function createOtherPagesRow(nodes) {
  return createMutedRow("Other pages", nodes.find(({ kind }) => kind === "other")?.count);
}

function listOrigins({ sources, direct, arrived }, nodes) {
  const sourceRows = sources.map(({ host, count }) => ({
    text: host,
    label: h("span.name", createMutedText("↗ "), decodeName(host)),
    count,
  }));
  return [
    ...sortByCount([...listPageRows(nodes), ...sourceRows, createMutedRow("Direct or unknown", direct)]),
    createOtherPagesRow(nodes),
    createMutedRow("Other sites, or after a break", arrived - direct - d3.sum(sources, ({ count }) => count)),
  ];
}

function listDestinations({ left, back }, nodes) {
  return [
    ...sortByCount([
      ...listPageRows(nodes),
      createMutedRow("Left", left),
      createMutedRow("Turned back", back),
    ]),
    createOtherPagesRow(nodes),
  ];
}
