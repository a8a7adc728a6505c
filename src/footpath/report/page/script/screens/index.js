// The screens, in the order of the navigation.

import { renderDetours, renderPrefetch, renderRules, renderSegments, renderUnused } from "./advice.js";
import { renderCompare } from "./compare.js";
import { renderFlow } from "./flow.js";
import { renderFunnel } from "./funnel.js";
import { renderGoals } from "./goals.js";
import { renderErrors, renderRobots, renderSearches } from "./health.js";
import { renderNext } from "./next.js";
import { renderOverview } from "./overview.js";
import { renderPages } from "./pages.js";
import { renderPaths } from "./paths.js";

/**
 * `render({ parameters, load })` resolves to a screen's elements. A screen that `usesClicks` says how many
 * were inferred. One that `isOptional` is shown only if the status lists it.
 */
export const SCREENS = [
  { group: "Explore", id: "overview", title: "Overview", render: renderOverview },
  { group: "Explore", id: "flow", title: "Flow", render: renderFlow, usesClicks: true },
  { group: "Explore", id: "pages", title: "Pages", render: renderPages, usesClicks: true },
  { group: "Explore", id: "paths", title: "Frequent paths", render: renderPaths, usesClicks: true },
  {
    group: "Explore",
    id: "compare",
    title: "Compare",
    render: renderCompare,
    usesClicks: true,
    isOptional: true,
  },
  { group: "Answers", id: "goals", title: "Goals", render: renderGoals, isOptional: true },
  { group: "Answers", id: "next", title: "Next page", render: renderNext, usesClicks: true },
  { group: "Answers", id: "funnel", title: "Funnel", render: renderFunnel, usesClicks: true },
  { group: "Answers", id: "detours", title: "Detours", render: renderDetours, usesClicks: true },
  { group: "Answers", id: "prefetch", title: "Prefetch", render: renderPrefetch, usesClicks: true },
  { group: "Answers", id: "rules", title: "Seen together", render: renderRules },
  { group: "Answers", id: "segments", title: "Segments", render: renderSegments },
  {
    group: "Answers",
    id: "unused",
    title: "Unused",
    render: renderUnused,
    usesClicks: true,
    isOptional: true,
  },
  { group: "Site", id: "errors", title: "Errors", render: renderErrors, isOptional: true },
  {
    group: "Site",
    id: "searches",
    title: "Searches",
    render: renderSearches,
    usesClicks: true,
    isOptional: true,
  },
  { group: "Site", id: "robots", title: "Robots", render: renderRobots, isOptional: true },
];
