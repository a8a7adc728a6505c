// The explorer's controls for the period, the filters and the comparison, which apply to every screen.

import { requestResource } from "../data/api.js";
import { listGoals, loadResource, site } from "../data/site.js";
import { downloadBlob, h, setChildren } from "../dom.js";
import { formatPeriod } from "../format.js";
import { buildLink, getParameters, updateParameters } from "../router.js";
import {
  PERIOD_PRESETS,
  addFilter,
  describeComparison,
  describeFilter,
  formatKey,
  formatValue,
  getScope,
} from "../scope.js";
import { createRemoveButton, createSelect } from "./layout.js";
import { createPicker } from "./picker.js";

/** Returns a button that shows `value` and filters by it. */
export function createFilterButton(key, value) {
  const attributes = {
    title: `Filter by this ${formatKey(key).toLowerCase()}`,
    onclick: () => addFilter(key, value),
  };
  return h(`button.filter-value.${value == null ? "muted" : "name"}`, attributes, formatValue(key, value));
}

export function createToolbar() {
  const scope = getScope(site.status.days[1]);
  const createChip = (text, changes) =>
    h(
      "span.chip.filter",
      h("span.name", text),
      createRemoveButton(`Remove: ${text}`, () => updateParameters(changes)),
    );
  return [
    createMenu("period", describePeriod(scope), () => createPeriodMenu(scope)),
    createMenu("filter", "Filter", createFilterMenu),
    createMenu("compare", "Compare", () => createComparisonMenu(scope)),
    scope.filter.map((filter) =>
      createChip(describeFilter(filter), { filter: scope.filter.filter((other) => other !== filter) }),
    ),
    scope.compare && createChip(`vs ${describeComparison(scope.compare)}`, { compare: null }),
    createDownloadButton(scope),
  ];
}

function describePeriod({ since, until }) {
  const preset = PERIOD_PRESETS.get(getParameters().get("period"));
  if (preset) return preset.label;
  return since || until
    ? formatPeriod(since ?? site.status.days[0], until ?? site.status.days[1])
    : "All time";
}

/** Returns a button and its popover, whose content is created each time that it opens. */
function createMenu(id, label, createContent) {
  const button = h("button.button.menu-button", { id: `${id}-button`, popovertarget: `${id}-menu` }, label);
  const onbeforetoggle = ({ newState }) => {
    if (newState !== "open") return;
    const { left, bottom } = button.getBoundingClientRect();
    setChildren(menu, createContent()).style = `top: ${bottom + scrollY + 6}px; --left: ${left}px`;
  };
  const menu = h(".menu", {
    id: `${id}-menu`,
    popover: "",
    role: "dialog",
    "aria-label": label,
    onbeforetoggle,
  });
  return [button, menu];
}

function createMenuItem(label, changes, isSelected, isEnabled = true) {
  const attributes = {
    "aria-pressed": isSelected,
    disabled: isEnabled ? null : "",
    onclick: () => updateParameters(changes),
  };
  return h("button.menu-item", attributes, label);
}

function createPeriodMenu({ since, until }) {
  const [firstDay, lastDay] = site.status.days;
  const period = getParameters().get("period");
  const createDateInput = (id, value) =>
    h("input", { id, type: "date", required: "", value: value?.slice(0, 10) });
  const [sinceInput, untilInput] = [
    createDateInput("since", since ?? firstDay),
    createDateInput("until", until ?? lastDay),
  ];
  const onsubmit = (event) => {
    event.preventDefault();
    const [since, until] = [sinceInput.value, untilInput.value].sort();
    updateParameters({ period: null, since, until });
  };
  return [
    createMenuItem("All time", { period: null, since: null, until: null }, !since && !until),
    [...PERIOD_PRESETS].map(([key, { label }]) =>
      createMenuItem(label, { period: key, since: null, until: null }, key === period),
    ),
    h(
      "form",
      { onsubmit },
      h(".field", h("label", { for: "since" }, "From"), sinceInput),
      h(".field", h("label", { for: "until" }, "To"), untilInput),
      h("button.button", "Apply"),
    ),
    lastDay &&
      h("p.description", `The log covers ${formatPeriod(firstDay, lastDay)}. Presets end on its last day.`),
  ];
}

/** Returns controls that choose a key, an operator and a value, and call `onSelect(key, value, operator)`. */
function createConditionForm(id, onSelect) {
  const { keys } = site.status;
  const valueField = h("");
  let [key, operator] = [keys[0], "="];
  async function showValues(selectedKey) {
    key = selectedKey;
    setChildren(valueField, h("p.description", "Loading…"));
    try {
      const { rows } = await loadResource("ranking", { by: selectedKey, top: 1000 });
      if (key !== selectedKey) return;
      const items = rows.map(({ value, visits }) => ({
        name: String(value ?? ""),
        text: formatValue(key, value),
        views: visits,
      }));
      setChildren(
        valueField,
        createPicker({
          id: `${id}-value`,
          label: "Value",
          items,
          onSelect: (value) => onSelect(key, value, operator),
        }),
      );
    } catch (error) {
      setChildren(valueField, h("p.notice", error.message));
    }
  }
  showValues(key);
  return h(
    ".condition",
    createSelect({
      id: `${id}-key`,
      label: "Key",
      options: keys.map((key) => [key, formatKey(key)]),
      selected: key,
      onSelect: showValues,
    }),
    createSelect({
      id: `${id}-operator`,
      label: "Match",
      options: [
        ["=", "is"],
        ["!=", "is not"],
      ],
      onSelect: (value) => (operator = value),
    }),
    valueField,
  );
}

function createFilterMenu() {
  return [
    createConditionForm("filter", addFilter),
    h("p.description", "Filters keep whole visits. Two values of one key mean either."),
  ];
}

function createComparisonMenu({ compare, since, filter }) {
  return [
    createMenuItem("No comparison", { compare: null }, !compare),
    createMenuItem(
      `Previous period${since ? "" : " (choose a period first)"}`,
      { compare: "previous" },
      compare === "previous",
      Boolean(since),
    ),
    createMenuItem(
      `All other visits${filter.length ? "" : " (add a filter first)"}`,
      { compare: "others" },
      compare === "others",
      filter.length > 0,
    ),
    h("h3", "Another cohort"),
    createConditionForm("cohort", (key, value, operator) =>
      updateParameters({ compare: `${key}${operator}${value}` }),
    ),
  ];
}

function createDownloadButton(scope) {
  const label = "Download report";
  async function downloadReport({ currentTarget: button }) {
    if (button.ariaBusy) return;
    [button.ariaBusy, button.textContent] = [true, "Preparing…"];
    const parameters = getParameters();
    const fragment = buildLink({ filter: null, period: null, since: null, until: null, compare: null });
    try {
      const response = await requestResource("report", {
        ...scope,
        step: parameters.getAll("step"),
        order: parameters.get("order"),
        within: parameters.get("within"),
        goal: listGoals(),
        fragment,
      });
      downloadBlob(await response.blob(), "report.html");
    } catch (error) {
      button.after(h("p.notice", { role: "alert" }, error.message));
    }
    [button.ariaBusy, button.textContent] = [null, label];
  }
  return h("button.button", { id: "download", onclick: downloadReport }, label);
}
