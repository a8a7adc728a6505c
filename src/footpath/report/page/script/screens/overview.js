// The overview: totals, traffic over time, where visits come from, start and end, and the dropped lines.

import { createBars, createMutedRow, sortByCount } from "../components/bars.js";
import { createCsvButton } from "../components/csv.js";
import {
  createChange,
  createEmptyState,
  createFigure,
  createHeading,
  createPageLink,
  createPanel,
  createToggleGroup,
} from "../components/layout.js";
import { createTable, defineBarColumn, defineNumberColumn, defineTextColumn } from "../components/table.js";
import { SERIES_LABELS, createTimeChart } from "../components/time-chart.js";
import { createFilterButton } from "../components/toolbar.js";
import { IS_EXPLORER, site } from "../data/site.js";
import { h } from "../dom.js";
import {
  addDays,
  formatCount,
  formatDecimal,
  formatDuration,
  formatDurationBins,
  formatInteger,
  formatPercent,
} from "../format.js";
import { buildScreenLink, updateParameters } from "../router.js";
import { formatKey, formatValue } from "../scope.js";

const VISIBLE_ROW_COUNT = 8;
const PAGE_KEYS = ["entry", "exit", "page"];
const RANKING_PANELS = [
  { id: "sources", title: "Sources", keys: ["source_name", "channel", "campaign", "source"] },
  { id: "pages", title: "Pages", keys: PAGE_KEYS },
  { id: "audience", title: "Audience", keys: ["device", "browser", "os", "country", "is_returning"] },
];

export async function renderOverview({ parameters, load }) {
  const heading = createHeading(
    "Overview",
    "Who came, where they started and ended, and which lines were dropped.",
  );
  const overviewRequest = load("overview");
  const [{ summary, timeline, baseline }, ...rankings] = await Promise.all([
    overviewRequest,
    ...RANKING_PANELS.map((panel) => renderRankingPanel(panel, overviewRequest, parameters, load)),
  ]);
  const notices = summary.notices.map((notice) => h("p.notice", notice));
  if (!summary.views) {
    const reason = createEmptyState("Every line was dropped. The reasons are below.");
    return [heading, notices, createPanel("No page views", null, reason), createDroppedLinesPanel(summary)];
  }
  const createRows = (labels, counts) => labels.map((text, index) => ({ text, count: counts[index] }));
  const depths = createRows(formatDepthBins(timeline.depth_edges), timeline.depth_counts);
  const durations = createRows(formatDurationBins(timeline.duration_edges), timeline.duration_counts);
  return [
    heading,
    notices,
    createTotals(summary, timeline, baseline),
    timeline.bucket_starts.length > 1 && createTimelinePanel(timeline, baseline?.timeline, summary.timezone),
    h(".columns.rankings", rankings),
    h(
      ".columns",
      createPanel(
        "Visit depth",
        "Visits by their number of views",
        createBars("depth", depths, summary.visits),
      ),
      createPanel(
        "Visit length",
        "From first view to last, in visits of two or more",
        createBars("length", durations, d3.sum(timeline.duration_counts)),
      ),
    ),
    createDroppedLinesPanel(summary),
  ];
}

function createTotals(summary, timeline, baseline) {
  const { visits, views, clicks } = summary;
  const suffix = summary.estimated ? " (estimate)" : "";
  const createCount = (label, key, note) =>
    createFigure(
      label,
      formatInteger(summary[key]),
      note,
      createChange(summary[key], baseline?.summary[key]),
    );
  const clickOrigins = `${formatPercent(summary.clicks_read, clicks)} read from referrers, ${formatPercent(summary.clicks_inferred, clicks)} inferred`;
  return h(
    "dl.figures",
    createCount(`Visitors${suffix}`, "visitors", `told apart by ${summary.visitor_key}`),
    createCount(
      `Visits${suffix}`,
      "visits",
      `${formatPercent(summary.single_view_visits, visits)} saw one page only`,
    ),
    createCount(
      "Views",
      "views",
      `of ${formatCount(summary.pages, "page")}, ${formatDecimal(views / visits)} a visit`,
    ),
    createCount("Clicks", "clicks", clicks > 0 && clickOrigins),
    createFigure(
      "Back or tab",
      formatPercent(summary.clicks_after_back, clicks),
      "of clicks were not made on the latest page",
      createChange(summary.back_share, baseline?.summary.back_share, formatPercent),
    ),
    createFigure(
      "Visit length",
      formatDuration(timeline.mean_seconds),
      "mean, in visits of two or more views",
      createChange(timeline.mean_seconds, baseline?.timeline.mean_seconds, formatDuration),
    ),
  );
}

function createTimelinePanel(timeline, baseline, timezone) {
  const starts = [...timeline.bucket_starts, timeline.end];
  // A date as `until` is inclusive, and a time is not.
  const selectRange = (first, last) => {
    const [since, until] = [starts[first], starts[last + 1]];
    const isWholeDays = since.endsWith("T00:00") && until.endsWith("T00:00");
    updateParameters({
      period: null,
      ...(isWholeDays ? { since: since.slice(0, 10), until: addDays(until, -1) } : { since, until }),
    });
  };
  const keys = Object.keys(SERIES_LABELS);
  const getCsvRows = () => [
    ["start", ...keys],
    ...d3.zip(timeline.bucket_starts, ...keys.map((key) => timeline[key])),
  ];
  return createPanel(
    "Over time",
    `By ${timeline.unit}, in ${timezone}. A visit counts where it starts.${IS_EXPLORER ? " Drag to select a period." : ""}`,
    h(
      "ul.legend",
      keys.map((key) => h(`li.${key}`, SERIES_LABELS[key])),
      baseline && h("li.baseline", "Baseline visits"),
    ),
    createTimeChart(timeline, baseline, IS_EXPLORER ? selectRange : null),
    h(".footer", createCsvButton("timeline", getCsvRows)),
  );
}

async function renderRankingPanel({ id, title, keys: allKeys }, overviewRequest, parameters, load) {
  const keys = allKeys.filter((key) => site.status.keys.includes(key));
  if (!keys.length) return null;
  const key = keys.includes(parameters.get(id)) ? parameters.get(id) : keys[0];
  const [{ summary }, { rows }] = await Promise.all([overviewRequest, load("ranking", { by: key })]);
  const bars = rows.map(({ value, visits }) => ({
    text: value,
    count: visits,
    label: createValueLabel(key, value),
  }));
  // A visit can see several pages, but has one value of every other key.
  const remainder = key === "page" ? 0 : summary.visits - d3.sum(rows, ({ visits }) => visits);
  const tabs = createToggleGroup({
    id,
    label: title,
    options: keys.map((key) => [key, formatKey(key)]),
    selected: key,
    onSelect: (key) => updateParameters({ [id]: key, [`${id}.all`]: null }),
    variant: "tabs",
  });
  const description = {
    entry: "Visits by their first page",
    exit: "Visits by their last page",
    page: "Visits that saw each page",
    is_returning: "Visits by whether their visitor came before",
  }[key];
  const ranking = createBars(
    id,
    [...sortByCount(bars), createMutedRow("All others", remainder)],
    summary.visits,
    { visibleCount: VISIBLE_ROW_COUNT },
  );
  return createPanel(title, description ?? `Visits by ${formatKey(key).toLowerCase()}`, tabs, ranking);
}

/** In the explorer, a value is a button that filters by it. */
export function createValueLabel(key, value) {
  const isPage = PAGE_KEYS.includes(key);
  if (!IS_EXPLORER)
    return isPage
      ? createPageLink(value)
      : h(value == null ? "span.muted" : "span.name", formatValue(key, value));
  const cardLink =
    isPage &&
    h(
      "a.card-link",
      {
        href: buildScreenLink("pages", { page: value }),
        "aria-label": `Open the card of ${formatValue(key, value)}`,
      },
      "→",
    );
  return [createFilterButton(key, value), cardLink];
}

function formatDepthBins(edges) {
  const formatBin = (low, high) =>
    high === low + 1 ? formatCount(low, "view") : `${low} – ${high - 1} views`;
  return [...d3.pairs([1, ...edges], formatBin), `${edges.at(-1)} or more`];
}

function createDroppedLinesPanel({ lines, dropped, reasons }) {
  const droppedCount = d3.sum(Object.values(dropped));
  const rows = [
    {
      reason: "page views",
      lines: lines - droppedCount,
      explanation: "Kept: pages that a person asked to see.",
    },
    ...Object.entries(dropped).map(([reason, lines]) => ({ reason, lines, explanation: reasons[reason] })),
  ];
  const columns = [
    defineTextColumn("Reason", "reason", (row) => [h("b", row.reason), h("p.description", row.explanation)]),
    defineBarColumn("Lines", "lines", rows),
    defineNumberColumn("Share", "share", {
      getValue: (row) => row.lines / lines,
      format: (share) => formatPercent(share),
    }),
  ];
  const description = `${formatCount(lines, "line")} = ${formatCount(lines - droppedCount, "view")} + ${formatInteger(droppedCount)} dropped`;
  return createPanel("Dropped lines", description, createTable("dropped", rows, columns));
}
