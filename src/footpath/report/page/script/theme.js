// The light or dark theme: the one chosen in the URL or on an earlier visit, or else the system's.

import { getStorage } from "./dom.js";
import { getParameters, saveParameters } from "./router.js";

const STORAGE_KEY = "footpath-theme";
const systemQuery = matchMedia("(prefers-color-scheme: dark)");
const button = document.getElementById("theme");
let chosenTheme = null;

/** Applies the theme, and records a chosen one in the URL. An older history entry cannot undo the choice. */
export function applyTheme() {
  chosenTheme ??= getParameters().get("theme") ?? getStorage().getItem(STORAGE_KEY);
  const isDark = chosenTheme ? chosenTheme === "dark" : systemQuery.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  button.textContent = isDark ? "Light" : "Dark";
  button.ariaLabel = `${button.textContent} theme`;
  if (chosenTheme !== getParameters().get("theme")) saveParameters({ theme: chosenTheme });
}

systemQuery.addEventListener("change", applyTheme);
button.addEventListener("click", () => {
  chosenTheme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  getStorage().setItem(STORAGE_KEY, chosenTheme);
  applyTheme();
});
