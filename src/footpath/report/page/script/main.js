// The entry point: shows the screen that the URL names, and manages the navigation, focus and scroll position.

import { createInferenceNotice } from "./components/layout.js";
import { createToolbar } from "./components/toolbar.js";
import { hideTooltip } from "./components/tooltip.js";
import { ApiError, setToken } from "./data/api.js";
import { IS_EXPLORER, loadNames, loadResource, site } from "./data/site.js";
import { drawResponsiveElements, h, setChildren } from "./dom.js";
import { formatPeriod } from "./format.js";
import { decodeName } from "./names.js";
import { buildScreenLink, getParameters, getScreenName, saveParameters, startRouter } from "./router.js";
import { describeFilter, getScope } from "./scope.js";
import { SCREENS } from "./screens/index.js";
import { renderError, renderNoVisits, renderProgress, renderTokenForm } from "./screens/states.js";
import { applyTheme } from "./theme.js";

const [LOADING_POLL_MILLISECONDS, READY_POLL_MILLISECONDS] = [300, 1500];
const MAX_SITE_COUNT = 3;
const [nav, main, toolbar] = ["nav", "main", "#toolbar"].map((selector) => document.querySelector(selector));

let pendingRequests = null; // The `AbortController` of the latest render.
let displayed = { key: null, version: null };

function listScreens() {
  const { screens, days } = site.status;
  return days.length
    ? SCREENS.filter(({ id, isOptional }) => !isOptional || screens.includes(id))
    : SCREENS.slice(0, 1);
}

function drawHeader() {
  const { sites, days, filters = [] } = site.status;
  const remainder = sites.length > MAX_SITE_COUNT ? ` and ${sites.length - MAX_SITE_COUNT} more` : "";
  const scope = [days.length > 0 && formatPeriod(...days), ...filters.map(describeFilter)].filter(Boolean);
  document.getElementById("sites").textContent =
    sites.slice(0, MAX_SITE_COUNT).map(decodeName).join(", ") + remainder;
  document.getElementById("period").textContent = scope.join(" · ");
}

function drawNavigation(currentScreen) {
  const createLink = ({ id, title }) =>
    h(
      "a",
      { id: `nav-${id}`, href: buildScreenLink(id), "aria-current": id === currentScreen.id ? "page" : null },
      title,
    );
  setChildren(
    nav,
    d3
      .groups(listScreens(), ({ group }) => group)
      .map(([group, screens]) => [h("p", group), screens.map(createLink)]),
  );
  const link = nav.querySelector("[aria-current]");
  nav.scrollLeft = link.offsetLeft - (nav.clientWidth - link.offsetWidth) / 2;
}

async function renderScreen({ render, usesClicks }, signal) {
  const scope = getScope(site.status.days[1]);
  const load = (resource, parameters) => loadResource(resource, { ...scope, ...parameters }, signal);
  const [totals, content] = await Promise.allSettled([
    load("totals", { compare: null }),
    render({ parameters: getParameters(), load }),
  ]);
  if (totals.value?.visits === 0 && site.status.days.length) return renderNoVisits();
  const error = totals.reason ?? content.reason;
  if (error) {
    if (!signal.aborted && !(error instanceof ApiError)) reportError(error);
    return renderError(error, () => showScreen({}));
  }
  const [heading, ...rest] = content.value;
  return [heading, usesClicks && createInferenceNotice(totals.value), rest];
}

/** Shows the current state, and cancels the requests for any earlier one. `isRefresh` means only the log changed. */
async function showScreen({ scrollY: savedScrollY, isRefresh = false }) {
  if (site.status?.state !== "ready") return;
  pendingRequests?.abort();
  const { signal } = (pendingRequests = new AbortController());
  const currentScreen = listScreens().find(({ id }) => id === getScreenName()) ?? SCREENS[0];
  const key = `${currentScreen.id} ${currentScreen.id === "pages" ? getParameters().get("page") : ""}`;
  const { version } = site.status;
  if (!isRefresh) {
    const menu = toolbar.querySelector(":popover-open");
    const focusedId = menu ? menu.previousElementSibling.id : document.activeElement.id;
    applyTheme();
    drawNavigation(currentScreen);
    if (IS_EXPLORER) setChildren(toolbar, createToolbar());
    document.getElementById(focusedId)?.focus({ preventScroll: true });
  }
  main.ariaBusy = true;
  main.classList.toggle("stale", !isRefresh);
  const content = await renderScreen(currentScreen, signal);
  if (signal.aborted) return;
  if (!isRefresh || !isUserBusy()) {
    replaceContent(content, key === displayed.key, savedScrollY, isRefresh);
    displayed = { key, version };
    document.title = [
      currentScreen.title,
      site.status.sites[0] && decodeName(site.status.sites[0]),
      "footpath",
    ]
      .filter(Boolean)
      .join(" · ");
  }
  main.ariaBusy = null;
  main.classList.remove("stale");
}

function listControls() {
  return [...main.querySelectorAll("a, button, input, select, [tabindex]")];
}

/** On the same screen, the scroll position and the focused control stay. */
function replaceContent(content, isSameScreen, savedScrollY, isRefresh) {
  const [focusedElement, previousScrollY] = [document.activeElement, scrollY];
  const focusIndex = listControls().indexOf(focusedElement);
  const listScrollers = () => [...main.querySelectorAll(".flow, .scroll")];
  const scrollOffsets = listScrollers().map(({ scrollLeft }) => scrollLeft);
  hideTooltip();
  setChildren(main, content);
  drawResponsiveElements();
  if (isRefresh) listScrollers().forEach((element, index) => (element.scrollLeft = scrollOffsets[index]));
  scrollTo(0, savedScrollY ?? (isSameScreen ? previousScrollY : 0));
  // A copied URL has no scroll position, so it shows its first expanded row.
  if (!isSameScreen && savedScrollY === undefined)
    main.querySelector(".detail")?.scrollIntoView({ block: "nearest" });
  if (focusedElement.isConnected) return;
  const replacement =
    document.getElementById(focusedElement.id) ?? (isSameScreen ? listControls()[focusIndex] : null);
  (replacement && !replacement.disabled ? replacement : main).focus({ preventScroll: true });
}

/** New traffic must not replace what is being typed in, dragged on, selected or inspected. */
function isUserBusy() {
  return Boolean(
    main.querySelector("[type=search]:focus, [role=combobox][aria-expanded=true], select:focus, :active") ||
    !getSelection().isCollapsed ||
    !document.getElementById("tooltip").hidden,
  );
}

function showConnectionState(text, state) {
  Object.assign(document.getElementById("live"), { textContent: text, className: state, hidden: !text });
}

async function updateStatus() {
  const status = await loadResource("status");
  if (status.state === "loading") return setChildren(main, renderProgress(status.progress));
  const isFirst = !site.status;
  if (isFirst || (status.version !== site.status.version && !main.ariaBusy)) await loadNames();
  site.status = status;
  drawHeader();
  showConnectionState(
    status.error ? `Not updating: ${status.error}` : status.is_following ? "Live" : "",
    status.error ? "down" : "up",
  );
  if (isFirst) await showScreen({ scrollY: history.state?.scrollY });
  else if (status.version !== displayed.version && !main.ariaBusy && !isUserBusy())
    await showScreen({ isRefresh: true });
}

async function pollStatus() {
  try {
    if (!document.hidden || !site.status) await updateStatus();
  } catch (error) {
    if (error.status === 401) return setChildren(main, renderTokenForm());
    if (!(error instanceof ApiError)) reportError(error);
    if (site.status) showConnectionState("Disconnected", "down");
    else
      setChildren(
        main,
        renderError(error, () => location.reload()),
      );
  }
  if (IS_EXPLORER) setTimeout(pollStatus, site.status ? READY_POLL_MILLISECONDS : LOADING_POLL_MILLISECONDS);
}

/** The token is in the fragment, which no request carries. It is removed so that shared links lack it. */
function consumeToken() {
  const token = getParameters().get("token");
  if (!token) return false;
  setToken(token);
  saveParameters({ token: null });
  return true;
}

document.getElementById("skip").addEventListener("click", () => main.focus());
document
  .querySelector(".brand")
  .addEventListener("click", ({ currentTarget }) =>
    currentTarget.setAttribute("href", buildScreenLink("overview")),
  );
addEventListener("resize", drawResponsiveElements);
startRouter(
  (state) => (consumeToken() ? location.reload() : showScreen(state)),
  document.body.dataset.fragment,
);
consumeToken();
applyTheme();
pollStatus();
