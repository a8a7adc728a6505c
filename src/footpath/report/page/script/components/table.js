// A sortable, searchable table. Its search, order, length and expanded rows are kept in the URL.

import { h, setChildren } from "../dom.js";
import { formatCount, formatInteger } from "../format.js";
import { createMatcher } from "../names.js";
import { getParameters, saveParameters } from "../router.js";
import { createCsvButton } from "./csv.js";
import { createEmptyState, createPageChips, createPageLink } from "./layout.js";

const ROWS_PER_INCREMENT = 200;

/**
 * A column is { key, title, getValue(row), render(row), isText, description }. A search looks in the text columns,
 * or in a column's `getSearchText(row)`.
 * `id` prefixes the URL parameters. `renderDetail(row)` makes rows expandable. `truncationNote` says which rows
 * the data omits, and is shown when a search fails.
 */
export function createTable(id, rows, allColumns, options = {}) {
  const {
    searchLabel,
    renderDetail,
    tools,
    initialRowCount = 50,
    emptyText = "None.",
    truncationNote,
  } = options;
  if (!rows.length) return h("", tools && h(".tools", tools), createEmptyState(emptyText));
  const columns = allColumns.filter(Boolean);
  const getState = (key) => getParameters().get(`${id}.${key}`);
  const getRowLimit = () => Math.max(Number(getState("rows")) || 0, initialRowCount);
  const getCellClass = (column) => (column.isText ? "text" : "numeric");
  const [body, statusText] = [h("tbody"), h("span", { role: "status" })];

  function update(changes) {
    saveParameters(
      Object.fromEntries(Object.entries(changes).map(([key, value]) => [`${id}.${key}`, value])),
    );
    draw();
  }

  const headers = columns.map(({ key, title, isText }, index) => {
    const [firstOrder, secondOrder] = isText ? [key, `-${key}`] : [`-${key}`, key];
    const onclick = () => update({ sort: getState("sort") === firstOrder ? secondOrder : firstOrder });
    return h(
      `th.${getCellClass(columns[index])}`,
      { scope: "col" },
      h("button", { id: `${id}-sort-${key}`, onclick }, title),
    );
  });

  function showMoreRows() {
    const lastRow = body.querySelectorAll(":scope > tr:not(.detail)").length;
    update({ rows: getRowLimit() + ROWS_PER_INCREMENT });
    if (!moreButton.hidden) return;
    // The button is gone, so the focus moves to the first new row.
    const row = body.querySelectorAll(":scope > tr:not(.detail)")[lastRow];
    row.tabIndex = -1;
    (row.querySelector("a, button") ?? row).focus();
  }
  const moreButton = h("button.more", { id: `${id}-more`, onclick: showMoreRows }, "Show more");

  function createRow(row) {
    const cells = columns.map((column) =>
      h(`td.${getCellClass(column)}`, { "data-title": column.title }, column.render(row)),
    );
    if (!renderDetail) return h("tr", cells);
    const [rowKey, parameter] = [String(columns[0].getValue(row)), `${id}.open`];
    const createDetail = () => h("tr.detail", h("td", { colspan: columns.length }, renderDetail(row)));
    let detail = getParameters().has(parameter, rowKey) ? createDetail() : null;
    const button = h(
      "button.disclosure",
      { "aria-expanded": Boolean(detail) },
      h("span", [...cells[0].childNodes]),
    );
    setChildren(cells[0], button);
    const onclick = ({ currentTarget }) => {
      detail?.remove();
      detail = detail ? null : createDetail();
      if (detail) currentTarget.after(detail);
      button.setAttribute("aria-expanded", Boolean(detail));
      const otherKeys = getParameters()
        .getAll(parameter)
        .filter((key) => key !== rowKey);
      saveParameters({ [parameter]: detail ? [...otherKeys, rowKey] : otherKeys });
    };
    return [h("tr.expandable", { onclick }, cells), detail];
  }

  function selectRows() {
    const [search, order] = [getState("search"), getState("sort") ?? ""];
    const isMatch = createMatcher(search ?? "");
    const listTexts = (row) =>
      columns
        .flatMap((column) => (column.isText ? ((column.getSearchText ?? column.getValue)(row) ?? []) : []))
        .map(String);
    const matches = search ? rows.filter((row) => isMatch(listTexts(row))) : rows;
    const column = columns.find(({ key }) => key === order.replace(/^-/, ""));
    if (!column) return matches;
    const compare = order.startsWith("-") ? d3.descending : d3.ascending;
    const getSortKey = (row) =>
      column.isText ? String(column.getValue(row) ?? "") : (column.getValue(row) ?? -Infinity);
    return matches.toSorted((first, second) => compare(getSortKey(first), getSortKey(second)));
  }

  function draw() {
    const [matches, rowLimit, order] = [selectRows(), getRowLimit(), getState("sort")];
    columns.forEach(({ key }, index) => {
      headers[index].ariaSort = order === key ? "ascending" : order === `-${key}` ? "descending" : "none";
    });
    setChildren(body, matches.slice(0, rowLimit).map(createRow));
    moreButton.hidden = matches.length <= rowLimit;
    const rowCount = `${moreButton.hidden ? "" : `${formatInteger(rowLimit)} of `}${formatCount(matches.length, "row")}`;
    const failure = truncationNote
      ? `No match in these ${formatCount(rows.length, "row")}. ${truncationNote}`
      : "Nothing matches.";
    statusText.textContent = matches.length ? rowCount : failure;
  }

  draw();
  const searchBox =
    searchLabel &&
    h("input", {
      id: `${id}-search`,
      type: "search",
      value: getState("search"),
      placeholder: searchLabel,
      "aria-label": searchLabel,
      oninput: ({ target }) => update({ search: target.value.trim(), rows: null }),
    });
  const getCsvRows = () => [
    columns.map(({ key }) => key),
    ...selectRows().map((row) => columns.map((column) => column.getValue(row))),
  ];
  const definitions = columns.filter(({ description }) => description);
  return h(
    ".table",
    (searchBox || tools) && h(".tools", searchBox, tools),
    definitions.length > 0 &&
      h(
        "dl.definitions",
        definitions.map(({ title, description }) => h("", h("dt", title), h("dd", description))),
      ),
    h(".scroll", h("table", h("thead", h("tr", headers)), body)),
    h(".footer", statusText, moreButton, createCsvButton(id, getCsvRows)),
  );
}

export function defineNumberColumn(
  title,
  key,
  { format = formatInteger, getValue = (row) => row[key], description } = {},
) {
  return {
    key,
    title,
    description,
    getValue,
    render: (row) => (getValue(row) == null ? "–" : format(getValue(row), row)),
  };
}

/** Defines a column of counts, each drawn over a bar that is relative to the largest in `rows`. */
export function defineBarColumn(title, key, rows, description) {
  const maxCount = d3.max(rows, (row) => row[key]);
  const format = (count) =>
    h("span.meter", { style: `--share: ${(100 * count) / maxCount || 0}%` }, formatInteger(count));
  return defineNumberColumn(title, key, { format, description });
}

export function defineTextColumn(
  title,
  key,
  render = (row) => h("span.name", row[key] ?? "–"),
  getValue = (row) => row[key],
) {
  return { key, title, isText: true, getValue, render };
}

export function definePageColumn(title, key) {
  return defineTextColumn(title, key, (row) => createPageLink(row[key]));
}

export function definePageListColumn(title, key, separator, createContent) {
  return defineTextColumn(title, key, (row) => createPageChips(row[key], separator, createContent));
}
