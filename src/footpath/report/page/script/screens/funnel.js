// The funnel and, in the explorer, its editor.

import { createBars, createMutedRow } from "../components/bars.js";
import { createCsvButton } from "../components/csv.js";
import {
  createChange,
  createCommandHint,
  createEmptyState,
  createHeading,
  createMutedText,
  createPageLink,
  createPanel,
  createRemoveButton,
  createSelect,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import { createTable, defineNumberColumn, defineTextColumn } from "../components/table.js";
import { IS_EXPLORER, site } from "../data/site.js";
import { h } from "../dom.js";
import { formatCount, formatDuration, formatInteger, formatPercent, formatRate } from "../format.js";
import { updateParameters } from "../router.js";
import { formatKey } from "../scope.js";
import { createValueLabel } from "./overview.js";
import { explainMissingPaths } from "./paths.js";

const MAX_STEP_COUNT = 12;
const ORDERS = [
  ["", "In order, with gaps"],
  ["strict", "Directly in order"],
  ["any", "Any order"],
];
const TIME_LIMITS = [
  ["", "The visit"],
  ["1m", "1 minute"],
  ["5m", "5 minutes"],
  ["10m", "10 minutes"],
  ["30m", "30 minutes"],
  ["1h", "1 hour"],
];
// A visit that made no click on a step's page may still have gone on, by a typed address or another site.
const ENDING_LABELS = new Map([
  ["(error)", "Ended on an error"],
  ["(left)", "No click from this page"],
  ["(turned back)", "Turned back"],
  ["(error)", "Met an error"],
]);

export async function renderFunnel({ parameters, load }) {
  const heading = createHeading("Funnel", "Visits that took some steps, and where the others went.");
  const requestedSteps = parameters.getAll("step");
  const options = {
    order: parameters.get("order"),
    within: parameters.get("within"),
    by: parameters.get("by"),
  };
  if (IS_EXPLORER && requestedSteps.length === 1) {
    return [
      heading,
      createEditor(requestedSteps, options),
      h("section.panel", createEmptyState("Add a second step.")),
    ];
  }
  const [funnel, totals] = await Promise.all([
    load("funnel", { step: requestedSteps, ...options }),
    load("totals"),
  ]);
  const pages = funnel.steps.map(({ page }) => page);
  const keys = ["step", "page", "visits", "share", "conversion", "median_seconds", "dropped"];
  const getCsvRows = () => [keys, ...funnel.steps.map((step) => keys.map((key) => step[key]))];
  const chart = [
    h(
      "ol.funnel",
      funnel.steps.map((step, index) => createStep(funnel, index)),
    ),
    h(".footer", createCsvButton("funnel", getCsvRows)),
  ];
  const isSuggested = funnel.suggested && pages.length > 0;
  return [
    heading,
    IS_EXPLORER && createEditor(requestedSteps.length ? requestedSteps : pages, options, isSuggested),
    funnel.rule && h("p.description", funnel.rule),
    h("section.panel", pages.length ? chart : createEmptyState(explainMissingPaths(totals))),
    funnel.breakdown && createBreakdownPanel(funnel.breakdown, options.by, pages.length),
    IS_EXPLORER
      ? pages.length > 0 &&
        createCommandHint(
          "funnel",
          ...pages.flatMap((page) => ["--step", page]),
          ...Object.entries(options).flatMap(([key, value]) => (value ? [`--${key}`, value] : [])),
        )
      : h(
          "p.command",
          isSuggested && "These steps are a frequent path. ",
          "To choose your own: ",
          h("code", "footpath report LOG --step '/shop/*' --step /cart --step /thanks"),
        ),
  ];
}

function createEditor(steps, options, isSuggested) {
  const setSteps = (step) => updateParameters({ step });
  const createStepRow = (page, index) =>
    h(
      "li",
      createPicker({
        id: `step-${index}`,
        label: `Step ${index + 1}`,
        items: site.pages,
        selected: page,
        onSelect: (name) => setSteps(steps.with(index, name)),
      }),
      h(
        "button.icon",
        {
          "aria-label": `Move step ${index + 1} up`,
          disabled: index ? null : "",
          onclick: () => setSteps(steps.toSpliced(index - 1, 2, page, steps[index - 1])),
        },
        "↑",
      ),
      createRemoveButton(`Remove step ${index + 1}`, () => setSteps(steps.toSpliced(index, 1))),
    );
  const newStep = createPicker({
    id: "new-step",
    label: "Add step",
    items: site.pages,
    placeholder: "A page, /shop/* or POST /form",
    onSelect: (name) => setSteps([...steps, name]),
  });
  const keyOptions = site.status.keys.filter((key) => key !== "page").map((key) => [key, formatKey(key)]);
  const selects = [
    ["order", "Order", ORDERS],
    ["within", "Within", TIME_LIMITS],
    ["by", "Break down by", [["", "Nothing"], ...keyOptions]],
  ].map(([id, label, choices]) =>
    createSelect({
      id,
      label,
      options: choices,
      selected: options[id],
      onSelect: (value) => updateParameters({ [id]: value }),
    }),
  );
  return h(
    "section.panel",
    { "aria-label": "Steps" },
    isSuggested && h("p.description", "These steps are a frequent path. Change any of them."),
    h("ol.editor", steps.map(createStepRow), steps.length < MAX_STEP_COUNT && h("li", newStep)),
    h(".tools", selects),
  );
}

/** `stepRows` has `stepCount` consecutive rows for each value of `key`. */
function createBreakdownPanel(stepRows, key, stepCount) {
  const rows = d3
    .range(0, stepRows.length, stepCount)
    .map((start) => ({ value: stepRows[start].value, steps: stepRows.slice(start, start + stepCount) }));
  const columns = [
    defineTextColumn(formatKey(key), "value", (row) => createValueLabel(key, row.value)),
    ...d3.range(stepCount).map((index) =>
      defineNumberColumn(`Step ${index + 1}`, `step_${index + 1}`, {
        getValue: (row) => row.steps[index].visits,
      }),
    ),
    defineNumberColumn("Completed", "share", {
      getValue: (row) => row.steps.at(-1).share,
      format: formatRate,
    }),
  ];
  return createPanel(
    `By ${formatKey(key).toLowerCase()}`,
    "Visits that reached each step",
    createTable("breakdown", rows, columns),
  );
}

function createStep({ steps, dropouts, baseline }, index) {
  const step = steps[index];
  const destinations = dropouts.filter((row) => row.step === step.step);
  const rows = [
    ...destinations.map(({ page, visits }) =>
      ENDING_LABELS.has(page)
        ? createMutedRow(ENDING_LABELS.get(page), visits)
        : { text: page, label: createPageLink(page), count: visits },
    ),
    createMutedRow("Other pages", step.dropped - d3.sum(destinations, ({ visits }) => visits)),
  ];
  const conversion = `${formatPercent(step.conversion)} of the step before, after ${formatDuration(step.median_seconds)} (median)`;
  const style = `--share: ${100 * step.share}%; --previous-share: ${100 * (steps[index - 1] ?? step).share}%`;
  const change = index
    ? createChange(step.share, baseline?.[index].share, formatPercent)
    : createChange(step.visits, baseline?.[0].visits);
  return h(
    "li",
    h("h2", h("span.order", step.step), createPageLink(step.page)),
    h(".funnel-bar", { style }),
    h(
      "p.reached",
      h("b", formatCount(step.visits, "visit")),
      " ",
      createMutedText(formatPercent(step.share)),
      " ",
      change,
    ),
    h("p.description", index > 0 && step.visits > 0 ? conversion : "\u00a0"),
    step.dropped > 0 && [
      h("h3", `${formatInteger(step.dropped)} did not reach the next step`),
      createBars(`dropouts-${step.step}`, rows, step.dropped),
    ],
  );
}
