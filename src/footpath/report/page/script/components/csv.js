// Downloads a table as CSV.

import { downloadBlob, h } from "../dom.js";

/** As in runtime/table_writers.py, text that a spreadsheet would evaluate gets a leading apostrophe. */
function formatCell(value) {
  const text = Array.isArray(value) ? value.join(" > ") : String(value ?? "");
  const escaped = typeof value !== "number" && /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return /[",\r\n]/.test(escaped) ? `"${escaped.replaceAll('"', '""')}"` : escaped;
}

/** Returns a button that downloads `getRows()`, a list of rows whose first is the header, as `name`.csv. */
export function createCsvButton(name, getRows) {
  const onclick = () => {
    const lines = getRows().map((row) => `${row.map(formatCell).join(",")}\n`);
    downloadBlob(new Blob(lines, { type: "text/csv" }), `${name}.csv`);
  };
  return h("button.csv", { id: `${name}-csv`, "aria-label": `Download ${name}.csv`, onclick }, "CSV");
}
