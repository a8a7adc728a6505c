// Goals and their editor, and the conversion rate for each value of an attribute.

import {
  createChange,
  createCommandHint,
  createEmptyState,
  createFigure,
  createHeading,
  createPanel,
  createRemoveButton,
  createSelect,
  createToggleGroup,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import { createTable, defineBarColumn, defineNumberColumn, defineTextColumn } from "../components/table.js";
import { IS_EXPLORER, listGoals, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatPercent, formatRate } from "../format.js";
import { decodeName } from "../names.js";
import { updateParameters } from "../router.js";
import { formatKey, formatValue } from "../scope.js";
import { createValueLabel } from "./overview.js";

const MAX_GOAL_COUNT = 12;

export async function renderGoals({ parameters, load }) {
  const goals = listGoals();
  const { keys } = site.status;
  const key = keys.includes(parameters.get("by")) ? parameters.get("by") : "channel";
  const { rows: goalRows, baseline } = await load("goals", { goal: goals });
  const reachedGoals = goals.filter((_, index) => goalRows[index].conversions);
  const goal = reachedGoals.includes(parameters.get("for")) ? parameters.get("for") : reachedGoals[0];
  const breakdown = await load("breakdown", { by: key, goal });
  const figures = goalRows.map((row, index) =>
    createFigure(
      decodeName(row.page),
      formatRate(row.conversion_rate),
      row.is_unknown
        ? "Nothing in this input matches it."
        : `${formatCount(row.conversions, "visit")} by ${formatCount(row.visitors, "visitor")}; likely ${formatInterval(row)}`,
      createChange(row.conversion_rate, baseline?.[index].conversion_rate, formatRate),
    ),
  );
  return [
    createHeading("Goals", "The share of visits that reach a page or submit a form, and which visits do."),
    IS_EXPLORER && createEditor(goals),
    figures.length > 0 && h("dl.figures.goals", figures),
    createBreakdownPanel(breakdown, key, goal, reachedGoals),
    createCommandHint("breakdown", "--by", key, ...(goal ? ["--goal", goal] : [])),
  ];
}

/** Formats the 95% confidence interval of a row's conversion rate. */
function formatInterval({ conversion_low: low, conversion_high: high }) {
  return `${formatRate(low)} – ${formatRate(high)}`;
}

function createEditor(goals) {
  const setGoals = (newGoals) => updateParameters({ goal: newGoals.length ? newGoals : "-" });
  const createChip = (goal) =>
    h(
      "span.chip.filter",
      h("span.name", decodeName(goal)),
      createRemoveButton(`Remove the goal ${decodeName(goal)}`, () =>
        setGoals(goals.filter((other) => other !== goal)),
      ),
    );
  const picker = createPicker({
    id: "new-goal",
    label: "Add goal",
    items: site.pages,
    placeholder: "A page, /thanks/* or POST /form",
    onSelect: (goal) => setGoals([...new Set([...goals, goal])]),
  });
  return h(".tools.goal-editor", goals.length < MAX_GOAL_COUNT && picker, goals.map(createChip));
}

function createBreakdownPanel(breakdown, key, goal, reachedGoals) {
  if (!breakdown)
    return createPanel(
      "Breakdown",
      null,
      createEmptyState(
        goal ? "A report has breakdowns for its first ten goals." : "No visit reached a goal.",
      ),
    );
  const { rows, is_truncated: isTruncated } = breakdown;
  const columns = [
    {
      ...defineTextColumn(formatKey(key), "value", (row) => createValueLabel(key, row.value)),
      getSearchText: (row) => formatValue(key, row.value),
    },
    defineBarColumn("Visits", "visits", rows),
    defineNumberColumn("Visitors", "visitors"),
    defineNumberColumn("Bounce rate", "bounce_rate", {
      format: (rate) => formatPercent(rate),
      description: "visits of one view",
    }),
    goal && defineNumberColumn("Conversions", "conversions"),
    goal && defineNumberColumn("Rate", "conversion_rate", { format: formatRate }),
    goal &&
      defineNumberColumn("Likely range", "conversion_low", {
        format: (_, row) => formatInterval(row),
        description:
          "the 95% confidence interval. Rows rank by its lower end, and those with under 10 visitors come last",
      }),
  ];
  const tabs = createToggleGroup({
    id: "by",
    label: "Key",
    options: site.status.keys.map((key) => [key, formatKey(key)]),
    selected: key,
    onSelect: (by) => updateParameters({ by, "breakdown.search": null }),
    variant: "tabs",
  });
  const goalSelect =
    reachedGoals.length > 1 &&
    createSelect({
      id: "for",
      label: "Goal",
      options: reachedGoals.map((name) => [name, decodeName(name)]),
      selected: goal,
      onSelect: (name) => updateParameters({ for: name }),
    });
  const subject = key === "page" ? "the pages seen before it" : formatKey(key).toLowerCase();
  const description = goal
    ? `Visits that reached ${decodeName(goal)}, by ${subject}`
    : "Add a goal that visits reach to see conversion rates.";
  const options = {
    searchLabel: "Search",
    tools: goalSelect,
    truncationNote: isTruncated && "Only the top values are listed.",
  };
  return createPanel("Breakdown", description, tabs, createTable("breakdown", rows, columns, options));
}
