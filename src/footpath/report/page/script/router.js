// The application's state: a screen and its parameters, kept in the URL's fragment as `#screen?name=value`.

// These apply to every screen, so links between screens keep them.
const GLOBAL_PARAMETERS = ["filter", "period", "since", "until", "compare", "goal", "theme"];
// A notebook shows the page in a `srcdoc` frame, which has no URL of its own.
const HAS_HISTORY = location.protocol !== "about:";

let fragment = location.hash;
let onNavigate = () => {};

export function getScreenName() {
  return fragment.slice(1).split("?")[0];
}

export function getParameters() {
  const queryStart = fragment.indexOf("?");
  return new URLSearchParams(queryStart < 0 ? "" : fragment.slice(queryStart));
}

/** Sets each of `changes` in `parameters`. An array sets a repeated parameter, and null or "" removes one. */
export function applyChanges(parameters, changes) {
  for (const [name, value] of Object.entries(changes)) {
    parameters.delete(name);
    for (const item of [value].flat()) if (item != null && item !== "") parameters.append(name, item);
  }
  return parameters;
}

function formatFragment(screenName, parameters) {
  return `#${screenName}${parameters.size ? `?${parameters}`.replaceAll("%2F", "/") : ""}`;
}

/** Returns the link to another screen with `values` as its parameters, and the current global ones. */
export function buildScreenLink(screenName, values = {}) {
  const globals = [...getParameters()].filter(([name]) => GLOBAL_PARAMETERS.includes(name));
  return formatFragment(screenName, applyChanges(new URLSearchParams(globals), values));
}

/** Returns the link to the current state with `changes` applied. */
export function buildLink(changes) {
  return formatFragment(getScreenName(), applyChanges(getParameters(), changes));
}

/** Records `changes` that a component has already drawn, without a history entry. */
export function saveParameters(changes) {
  fragment = buildLink(changes);
  if (HAS_HISTORY) history.replaceState(history.state, "", fragment);
}

function saveScrollPosition() {
  if (HAS_HISTORY && location.hash === fragment) history.replaceState({ scrollY }, "");
}

export function navigate(link) {
  saveScrollPosition();
  if (HAS_HISTORY && link !== fragment) history.pushState(null, "", link);
  fragment = link;
  onNavigate({});
}

export function updateParameters(changes) {
  navigate(buildLink(changes));
}

/** Calls `listener({ scrollY })` after every navigation. `scrollY` is set if a history entry has saved one. */
export function startRouter(listener, defaultFragment) {
  onNavigate = listener;
  fragment ||= defaultFragment;
  if (HAS_HISTORY) {
    history.scrollRestoration = "manual";
    history.replaceState(history.state, "", fragment);
  }
  let scrollTimer;
  addEventListener("scroll", () => {
    clearTimeout(scrollTimer);
    scrollTimer = setTimeout(saveScrollPosition, 100);
  });
  addEventListener("beforeunload", saveScrollPosition);
  addEventListener("popstate", ({ state }) => {
    clearTimeout(scrollTimer);
    fragment = location.hash;
    listener(state ?? {});
  });
  addEventListener("click", (event) => {
    const link = event.target.closest?.("a[href^='#']");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(link.getAttribute("href"));
  });
}
