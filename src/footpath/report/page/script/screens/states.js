// The screens that stand in for another: while the log is read, without matching visits, and after an error.

import { createEmptyState, createPanel } from "../components/layout.js";
import { setToken } from "../data/api.js";
import { h } from "../dom.js";
import { formatPercent } from "../format.js";
import { decodeName } from "../names.js";
import { buildLink, getParameters, getScreenName } from "../router.js";

const CLEARED_SCOPE = { filter: null, period: null, since: null, until: null, compare: null };

export function renderProgress({ label, share }) {
  const text = `${label}${share == null ? "…" : `: ${formatPercent(share)}`}`;
  return h(
    "section.panel.state",
    { role: "status" },
    h("h1", "Reading the log"),
    h("progress", { value: share, "aria-label": label }),
    h("p.muted", text),
  );
}

export function renderNoVisits() {
  const link = h("a.button", { href: buildLink(CLEARED_SCOPE) }, "Show all visits");
  return h(
    "section.panel.state",
    h("h1", "No visits"),
    createEmptyState("No visit matches these filters and dates."),
    link,
  );
}

export function renderTokenForm() {
  const input = h("input", { id: "token", type: "password", required: "", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value.trim());
    location.reload();
  };
  return h(
    "section.panel.state",
    h("h1", "A token is required"),
    h("p.muted", "Open the URL that footpath serve printed, or enter the token in it."),
    h("form.tools", { onsubmit }, h("label", { for: "token" }, "Token"), input, h("button.button", "Open")),
  );
}

export function renderError(error, retry) {
  const parameters = getParameters();
  const reset = h("a.button", { href: `#${getScreenName()}` }, "Reset this screen");
  const parameter = ["page", "from", "to", "step", "goal"].find((key) => parameters.has(key, error.given));
  if (parameter && error.nearest?.length) {
    const buildCorrection = (page) =>
      buildLink({
        [parameter]: parameters.getAll(parameter).map((value) => (value === error.given ? page : value)),
      });
    const links = error.nearest.map((page) =>
      h("li", h("a", { href: buildCorrection(page) }, decodeName(page))),
    );
    return createPanel(
      "No such page",
      `There is no page named ${decodeName(error.given)}. The nearest:`,
      h("ul.suggestions", links),
    );
  }
  const actions = h(
    ".tools",
    h("button.button", { onclick: retry }, "Try again"),
    parameters.size > 0 && reset,
  );
  return h(
    "section.panel.state",
    { role: "alert" },
    h("h1", "This screen cannot be shown"),
    h("p.muted", error.message),
    actions,
  );
}
