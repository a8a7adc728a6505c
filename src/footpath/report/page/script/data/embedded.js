// The report's data source: answers the API's requests from the data that report/contents.py embeds.

import { addUnicodeLabels, findSimilarItems } from "../names.js";
import { ApiError } from "./api.js";
import { ChainTrie } from "./chains.js";

// As in report/names.py: the properties that hold an index into `names`, or a list of them.
const NAME_PROPERTIES = [
  "page",
  "pages",
  "source",
  "target",
  "found_from",
  "section",
  "antecedent",
  "consequent",
  "title",
  "value",
];

/** Returns a function with the signature of `fetchResource`. */
export function createEmbeddedSource(report) {
  addUnicodeLabels(report.unicode_labels);
  const { names, pages: cards, summary, max_clicks: maxClicks } = report;
  const pageTrie = new ChainTrie(cards, names);
  const sectionTrie = new ChainTrie(report.sections, report.sections.names);
  const { views, clicks, left, back, arrived } = pageTrie.counts;

  function decodeNames(value, isName = false) {
    if (Array.isArray(value)) return value.map((item) => decodeNames(item, isName));
    if (value?.constructor !== Object) return isName && typeof value === "number" ? names[value] : value;
    const entries = Object.entries(value);
    return Object.fromEntries(
      entries.map(([key, item]) => [key, decodeNames(item, NAME_PROPERTIES.includes(key))]),
    );
  }

  function findLabel(trie, page) {
    if (trie.labels.has(page)) return trie.labels.get(page);
    const similarItems = findSimilarItems(
      trie.names.map((name) => ({ name })),
      page,
    );
    const nearest = similarItems.map(({ name }) => name);
    throw new ApiError(404, { error: `The report has no page named ${page}.`, given: page, nearest });
  }

  function getResponseTime(label) {
    const row = report.response_times?.label.indexOf(label) ?? -1;
    return row < 0
      ? null
      : Object.fromEntries(Object.entries(report.response_times).map(([key, values]) => [key, values[row]]));
  }

  const getPageRow = (label) => ({
    page: names[label],
    views: views[label],
    entries: cards.entries[label],
    exits: cards.exits[label],
    left: left[label],
    back: back[label],
    mean_seconds: cards.mean_seconds[label],
  });
  const getRows = (key) => ({
    rows: decodeNames(report[key]),
    error: report.refused[key],
    is_truncated: report.truncated.includes(key),
  });

  const resources = {
    status: () => ({ ...report.status, goals: report.goals.map(({ page }) => names[page]) }),
    totals: () => summary,
    names: () => ({
      pages: pageTrie.names.map((name, label) => ({
        name,
        views: views[label],
        section: cards.section[label],
      })),
      sections: sectionTrie.names.map((name, label) => ({ name, views: sectionTrie.counts.views[label] })),
    }),
    overview: () => ({ summary, timeline: report.timeline }),
    ranking: ({ by }) => ({ rows: decodeNames(report.rankings[by]) }),
    goals: () => ({ rows: decodeNames(report.goals) }),
    breakdown: ({ by, goal }) =>
      decodeNames(report.goals.find(({ page }) => names[page] === goal)?.breakdowns?.[by]),
    pages: () => ({ rows: d3.range(cards.count).map(getPageRow) }),
    page: ({ page }) => {
      const label = findLabel(pageTrie, page);
      const { hosts, host, count } = cards.sources;
      const rows = d3.range(count.length).filter((row) => cards.sources.page[row] === label);
      return {
        ...getPageRow(label),
        arrived: arrived[label],
        direct: cards.direct[label],
        sources: rows.map((row) => ({ host: hosts[host[row]], count: count[row] })),
        dwell_edges: cards.dwell_edges,
        dwell_counts: cards.dwell_counts.map((counts) => counts[label]),
        response_time: getResponseTime(label),
      };
    },
    flow: ({ page, by, direction, steps, follow = [], branches = [] }) => {
      const [trie, isForward] = [by === "section" ? sectionTrie : pageTrie, direction !== "back"];
      const parseSteps = (items) =>
        Object.fromEntries(items.map((item) => item.match(/^(\d+):(.*)$/s).slice(1)));
      const rootLabel = page ? findLabel(trie, page) : isForward ? trie.arrivalChain : 0;
      const columns = trie.buildFlow(rootLabel, {
        isForward,
        stepCount: Math.min(steps, maxClicks),
        followedPages: parseSteps(follow),
        branchCounts: parseSteps(branches),
      });
      return { columns };
    },
    next: () => {
      const listNextPages = (label) =>
        d3
          .sort(pageTrie.listSuccessors(label), ({ chain }) => -views[chain])
          .slice(0, 3)
          .map((branch) => ({ page: names[branch.label], count: views[branch.chain] }));
      const labels = d3.range(cards.count).filter((label) => clicks[label]);
      const rows = labels.map((label) => ({
        ...getPageRow(label),
        clicks: clicks[label],
        next: listNextPages(label),
      }));
      return { rows };
    },
    distances: ({ page, to }) => ({
      rows: pageTrie.countDistances(findLabel(pageTrie, page), findLabel(pageTrie, to), maxClicks),
    }),
    patterns: ({ gaps }) => getRows(gaps ? "gapped" : "patterns"),
    "hit-rate": () => getRows("hit_rate"),
    detours: () => getRows("detours"),
    rules: () => getRows("rules"),
    segments: () => getRows("segments"),
    funnel: () => decodeNames(report.funnel),
    prefetch: () => decodeNames(report.prefetch),
    unused: () => decodeNames(report.unused),
    errors: () => decodeNames(report.errors),
    searches: () => report.searches,
    robots: () => decodeNames(report.robots),
  };
  return async (resource, parameters = {}) => resources[resource](parameters);
}
