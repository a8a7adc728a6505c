// The flow screen: its state in the URL, and its controls.

import { createCsvButton } from "../components/csv.js";
import {
  createEmptyState,
  createHeading,
  createMutedText,
  createRemoveButton,
  createToggleGroup,
} from "../components/layout.js";
import { createPicker } from "../components/picker.js";
import { countVisibleColumns } from "../components/sankey-layout.js";
import { NODE_TITLES, drawSankey } from "../components/sankey.js";
import { IS_EXPLORER, getPageColor, getSectionName, site } from "../data/site.js";
import { h, makeResponsive } from "../dom.js";
import { formatCount } from "../format.js";
import { decodeName } from "../names.js";
import { buildScreenLink, updateParameters } from "../router.js";

const [DEFAULT_BRANCH_COUNT, BRANCH_INCREMENT, MAX_BRANCH_COUNT] = [6, 10, 196];
const MAX_DEFAULT_STEP_COUNT = 4;
const PANEL_INSET = 86; // The padding of `main` and of a panel, on both sides.

/** `followN` is the page followed in column N, and `moreN` is how many times its Other was expanded. */
function readState(parameters) {
  const maxSteps = site.status.max_steps;
  const readSteps = (prefix) =>
    d3
      .range(1, maxSteps + 1)
      .flatMap((step) => (parameters.has(prefix + step) ? [[step, parameters.get(prefix + step)]] : []));
  const followed = readSteps("follow");
  const isForward = parameters.get("direction") !== "back";
  const page = parameters.get("page");
  const fittingSteps = countVisibleColumns(document.querySelector("main").clientWidth - PANEL_INSET) - 1;
  const requestedSteps =
    Math.floor(Number(parameters.get("steps"))) ||
    Math.max(2, Math.min(MAX_DEFAULT_STEP_COUNT, fittingSteps));
  const minSteps = Math.min(maxSteps, (followed.at(-1)?.[0] ?? 0) + 1);
  return {
    isForward,
    page,
    followed,
    minSteps,
    isBySection: parameters.get("by") === "section",
    endPage: IS_EXPLORER && isForward ? parameters.get("to") : null,
    expansions: new Map(
      readSteps("more").map(([step, count]) => [step, Math.max(0, Math.floor(Number(count))) || 0]),
    ),
    stepCount: Math.min(maxSteps, Math.max(minSteps, requestedSteps)),
    focusStep: Number(parameters.get("column")) || minSteps,
  };
}

/** Applies `changes`, and clears the state of the columns after `lastKeptStep`. */
function updateFlow(changes, lastKeptStep = 0) {
  const laterSteps = d3.range(lastKeptStep + 1, site.status.max_steps + 1);
  const cleared = laterSteps.flatMap((step) => [`follow${step}`, `more${step}`]).map((name) => [name, null]);
  updateParameters({ ...Object.fromEntries(cleared), column: null, ...changes });
}

function getBranchCount(state, step) {
  return Math.min(
    MAX_BRANCH_COUNT,
    DEFAULT_BRANCH_COUNT + BRANCH_INCREMENT * (state.expansions.get(step) ?? 0),
  );
}

export async function renderFlow({ parameters, load }) {
  const state = readState(parameters);
  const { isForward, endPage } = state;
  const { columns } = await load("flow", {
    page: state.page,
    to: endPage,
    by: state.isBySection ? "section" : "page",
    direction: isForward ? "forward" : "back",
    steps: state.stepCount,
    follow: state.followed.map(([step, page]) => `${step}:${page}`),
    branches: [...state.expansions.keys()].map((step) => `${step}:${getBranchCount(state, step)}`),
  });
  const [[root]] = columns;
  const isComparing = root.baseline_count != null;

  function getAction({
    kind,
    step,
    page,
    is_followed: isFollowed,
    is_end: isEnd,
    hidden_page_count: hiddenCount,
  }) {
    if (hiddenCount && getBranchCount(state, step) < MAX_BRANCH_COUNT) {
      return () => updateParameters({ [`more${step}`]: (state.expansions.get(step) ?? 0) + 1, column: step });
    }
    if (kind !== "page" || !step || isEnd) return null;
    return () => updateFlow({ [`follow${step}`]: isFollowed ? null : page }, step);
  }

  const diagram = h(".flow");
  const options = {
    isForward,
    isComparing,
    countsRoutes: Boolean(endPage),
    focusStep: state.focusStep,
    getAction,
  };
  makeResponsive(diagram, (width) => drawSankey(diagram, columns, width, options));
  const emptyText = endPage
    ? "No chain of clicks leads from the start to the end."
    : "None of these visits saw this page.";
  const getCsvRows = () => [
    ["step", "page", "count", "is_exact"],
    ...columns.flatMap((nodes, step) =>
      nodes.map((node) => [
        step,
        node.page ?? `(${NODE_TITLES[node.kind].toLowerCase()})`,
        node.count,
        !node.is_lower_bound && !node.is_approximate,
      ]),
    ),
  ];
  return [
    createHeading("Flow", "Each step is a click. Going Back and opening tabs make branches, not steps."),
    h(
      "section.panel",
      createTools(state, root),
      createBreadcrumbs(state, root),
      root.count
        ? [diagram, createLegend(columns, options), h(".footer", createCsvButton("flow", getCsvRows))]
        : createEmptyState(emptyText),
    ),
  ];
}

function createTools({ isForward, isBySection, endPage, stepCount, minSteps }, root) {
  const items = isBySection ? site.sections : site.pages;
  const createStepButton = (id, text, label, steps) => {
    const isEnabled = steps >= minSteps && steps <= site.status.max_steps;
    const onclick = () => isEnabled && updateParameters({ steps, column: steps });
    return h("button", { id, onclick, "aria-label": label, "aria-disabled": !isEnabled }, text);
  };
  return h(
    ".tools",
    createToggleGroup({
      id: "direction",
      label: "Direction",
      options: [
        ["forward", "Forward"],
        ["back", "Back"],
      ],
      selected: isForward ? "forward" : "back",
      onSelect: (direction) => updateFlow({ direction, to: null }),
    }),
    createPicker({
      id: "flow-page",
      label: isForward ? "from" : "to",
      items,
      selected: root.page,
      emptyLabel: isForward ? NODE_TITLES.arrivals : null,
      onSelect: (page) => updateFlow({ page }),
    }),
    IS_EXPLORER &&
      isForward &&
      createPicker({
        id: "flow-end",
        label: "to",
        items,
        selected: endPage,
        emptyLabel: "Anywhere",
        onSelect: (to) => updateFlow({ to }),
      }),
    createToggleGroup({
      id: "grouping",
      label: "Grouping",
      options: [
        ["page", "Pages"],
        ["section", "Sections"],
      ],
      selected: isBySection ? "section" : "page",
      onSelect: (by) => {
        if ((by === "section") !== isBySection)
          updateFlow({ by, to: null, page: isBySection ? null : getSectionName(root.page) });
      },
    }),
    h(
      ".stepper",
      createStepButton("fewer-steps", "−", "Fewer steps", stepCount - 1),
      h("span", formatCount(stepCount, "step")),
      createStepButton("more-steps", "+", "More steps", stepCount + 1),
    ),
  );
}

/** Returns the followed branch, and the actions on its last page. */
function createBreadcrumbs({ isForward, isBySection, followed }, root) {
  const lastPage = followed.at(-1)?.[1] ?? root.page;
  const createChip = (page, button) =>
    h(
      "span.chip",
      { style: `--hue: ${page ? getPageColor(page) : "var(--accent)"}` },
      h("span.name", page ? decodeName(page) : NODE_TITLES.arrivals),
      button,
    );
  const arrow = isForward ? "→" : "←";
  const chips = followed.map(([step, page], index) => [
    h("span.separator", step - (followed[index - 1]?.[0] ?? 0) > 1 ? `${arrow} … ${arrow}` : arrow),
    createChip(
      page,
      createRemoveButton(`Stop following ${decodeName(page)}`, () => updateFlow({}, step - 1)),
    ),
  ]);
  const arrivalsHint = root.page ? "" : "Each visit's first view, and later ones that were no click. ";
  return h(
    ".breadcrumbs",
    h("span.chips", createChip(root.page), chips),
    followed.length
      ? h(
          "button.link",
          { onclick: () => updateFlow({ page: lastPage }) },
          isForward ? "Start from here" : "End here",
        )
      : createMutedText(`${arrivalsHint}Click a branch to follow it.`),
    !isBySection &&
      lastPage &&
      h("a", { href: buildScreenLink("pages", { page: lastPage }) }, "Open its card"),
  );
}

function createLegend(columns, { isForward, isComparing, countsRoutes }) {
  const hasEndings = !countsRoutes && !isComparing;
  const items = [
    isComparing && h("li.up", "Larger share than in the baseline"),
    isComparing && h("li.down", "Smaller share"),
    isComparing && h("li.other", "No clear change"),
    hasEndings && isForward && h("li.extra-clicks", "Further clicks, after Back or for a tab"),
    hasEndings && isForward && h("li.back", "Turned back: next clicked on an earlier page"),
    hasEndings && isForward && h("li.left", "Left: no click from this view"),
    hasEndings &&
      !isForward &&
      h("li.arrived", "Outside: arrived from another site, a bookmark or a typed address"),
  ];
  const notes = [
    countsRoutes
      ? "A route is a chain of clicks from the start to the end that passes neither on the way."
      : `Shares are of the views in the step before${isForward ? ", so further clicks can take their sum over 100%" : ""}.`,
    "A column continues only the named pages of the one before, and has its own scale.",
    columns.flat().some((node) => node.is_lower_bound) &&
      "≥ means at least, and ≈ roughly: a report omits the rarest chains of clicks. footpath serve counts them all.",
  ];
  return h(".flow-legend", h("ul.legend", items), h("p.description", notes.filter(Boolean).join(" ")));
}
