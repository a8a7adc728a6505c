// What follows each page, how predictable that is, and how many clicks apart two pages are.

import { createBars } from "../components/bars.js";
import {
  createCommandHint,
  createEmptyState,
  createHeading,
  createMutedText,
  createPageChips,
  createPageLink,
  createPanel,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import {
  createTable,
  defineBarColumn,
  defineNumberColumn,
  definePageColumn,
  defineTextColumn,
} from "../components/table.js";
import { IS_EXPLORER, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatPercent, formatRate } from "../format.js";
import { updateParameters } from "../router.js";
import { explainMissingPaths } from "./paths.js";

export async function renderNext({ parameters, load }) {
  const [{ rows }, hitRates, totals] = await Promise.all([load("next"), load("hit-rate"), load("totals")]);
  const description = "As shares of each page's views. A view can be clicked twice, after Back or for a tab.";
  return [
    createHeading("Next page", "Where people go from each page, and how predictable that is."),
    h(
      ".columns",
      createHitRatePanel(hitRates.rows),
      rows.length > 0 && (await renderDistancePanel(rows, parameters, load)),
    ),
    createPanel("The likeliest next pages", description, createNextPagesTable(rows, totals)),
    createCommandHint("next", "--page", "PAGE"),
  ];
}

function createHitRatePanel(rows) {
  const title = "Top-3 hit rate";
  if (!rows.some((row) => row.clicks && row.hit_rate != null)) {
    return createPanel(
      title,
      null,
      createEmptyState(
        "There is no figure: it is scored only on later clicks that referrers confirm, and there are too few.",
      ),
    );
  }
  const columns = [
    defineTextColumn("Learned from", "model", (row) => [
      h("b", row.model),
      createMutedText(`, given ${row.given}`),
    ]),
    defineNumberColumn("Hit rate", "hit_rate", { format: formatRate }),
    defineNumberColumn("With exits", "hit_rate_with_left", {
      format: formatRate,
      description: `the rate if each of the ${formatCount(rows[0].left, "exit")} is a miss`,
    }),
  ];
  const unscored = rows[0].inferred_clicks
    ? ` ${formatCount(rows[0].inferred_clicks, "inferred click is", "inferred clicks are")} not scored.`
    : "";
  const description = `How often three guesses, learned from earlier visits, included the next page of ${formatCount(rows[0].clicks, "later click")} that referrers confirm.${unscored}`;
  return createPanel(title, description, createTable("hit-rate", rows, columns));
}

async function renderDistancePanel(nextRows, parameters, load) {
  const from = parameters.get("from") ?? nextRows[0].page;
  const to = parameters.get("to") ?? nextRows.find(({ page }) => page === from)?.next[0]?.page ?? from;
  const { rows } = await load("distances", { page: from, to });
  const bars = rows.map((row) => ({
    text: formatCount(row.clicks, "click"),
    count: row.count,
    isLowerBound: row.is_lower_bound,
  }));
  const createEndPicker = (id, label, selected) =>
    createPicker({
      id,
      label,
      items: site.pages,
      selected,
      onSelect: (page) => updateParameters({ from, to, [id]: page }),
    });
  const isInexact = rows.some((row) => row.is_lower_bound);
  const limit = IS_EXPLORER
    ? ""
    : `, up to ${site.status.max_steps}${isInexact ? ". ≥ means at least: a report omits the rarest chains of clicks" : ""}`;
  return createPanel(
    "Clicks apart",
    `Views of one page by the clicks since the other${limit}`,
    h(".tools", createEndPicker("from", "From", from), createEndPicker("to", "to", to)),
    createBars(
      "distances",
      bars,
      d3.sum(rows, ({ count }) => count),
      { visibleCount: 8, emptyText: "No such chain of clicks was found." },
    ),
  );
}

function createNextPagesTable(rows, totals) {
  const createChips = ({ next, views }) =>
    next.map(({ page, count }) =>
      createPageChips([page], "", () => [createPageLink(page), h("span.share", formatPercent(count, views))]),
    );
  const columns = [
    definePageColumn("Page", "page"),
    defineBarColumn("Views", "views", rows),
    defineNumberColumn("No click", "no_click_share", {
      getValue: (row) => (row.left + row.back) / row.views,
      format: (share) => formatPercent(share),
      description: "views from which people left or turned back",
    }),
    defineTextColumn(
      "Next",
      "next",
      (row) => h("span.chips", createChips(row)),
      (row) => row.next.map(({ page }) => page),
    ),
  ];
  return createTable("next", rows, columns, {
    searchLabel: "Search pages",
    emptyText: explainMissingPaths(totals),
  });
}
