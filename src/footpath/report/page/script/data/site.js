// What every screen needs to know about the site, and the function that loads data for it.

import { getParameters } from "../router.js";
import { fetchResource } from "./api.js";
import { createEmbeddedSource } from "./embedded.js";

const HUE_COUNT = 7;
const embeddedJson = document.getElementById("contents")?.textContent;

/** True in `footpath serve`, and false in a report. */
export const IS_EXPLORER = !embeddedJson;
export const loadResource = IS_EXPLORER ? fetchResource : createEmbeddedSource(JSON.parse(embeddedJson));

/** The latest `status` and `names` resources. */
export const site = { status: null, pages: [], sections: [] };
let sectionByName = new Map();

export async function loadNames() {
  const { pages, sections } = await loadResource("names");
  Object.assign(site, { pages, sections });
  sectionByName = new Map([
    ...sections.map(({ name }, index) => [name, index]),
    ...pages.map(({ name, section }) => [name, section]),
  ]);
}

/** Returns the goals in the URL, where `-` stands for none, or else those of `--goal` and the config file. */
export function listGoals() {
  const goals = IS_EXPLORER ? getParameters().getAll("goal") : [];
  return goals.length ? goals.filter((goal) => goal !== "-") : site.status.goals;
}

export function getSectionName(page) {
  return site.sections[sectionByName.get(page)]?.name ?? null;
}

/** Returns the colour that a page shares with its section. */
export function getPageColor(page) {
  const section = sectionByName.get(page);
  return section >= 0 ? `var(--hue-${section % HUE_COUNT})` : "var(--faint)";
}

export function hasCard(page) {
  return IS_EXPLORER ? !page.startsWith("POST ") : sectionByName.has(page) && !page.endsWith("*");
}
