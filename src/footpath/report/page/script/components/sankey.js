// Draws a flow as a Sankey diagram: links in SVG, and above them a button for each node.

import { getPageColor } from "../data/site.js";
import { h, setChildren } from "../dom.js";
import { formatCount, formatInteger, formatPercent } from "../format.js";
import { abbreviateNames, decodeName } from "../names.js";
import { computeColumnSizes, layOutNodes } from "./sankey-layout.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

export const NODE_TITLES = {
  arrivals: "All arrivals",
  other: "Other",
  back: "Turned back",
  left: "Left",
  arrived: "Outside",
};
const NODE_PADDING = 24;
const textContext = document.createElement("canvas").getContext("2d");

/**
 * `options` has `isForward`; `isComparing`; `countsRoutes`, for a flow between two pages; `focusStep`, the
 * column to scroll into view; and `getAction(node)`, which returns the node's click handler or null.
 */
export function drawSankey(container, apiColumns, width, options) {
  const { isForward, focusStep } = options;
  const { columns, height } = layOutNodes(apiColumns);
  const { visibleCount, nodeWidth, stride, totalWidth } = computeColumnSizes(columns.length, width);
  // Time runs from left to right, so a backward flow is mirrored.
  const mirror = (x) => (isForward ? x : totalWidth - x);
  textContext.font = `500 12.5px ${getComputedStyle(container).fontFamily}`;
  const fitsNode = (text) => textContext.measureText(text).width <= nodeWidth - NODE_PADDING;
  for (const nodes of columns) {
    const abbreviations = abbreviateNames(
      nodes.flatMap((node) => node.page ?? []),
      fitsNode,
    );
    const hasFollowed = nodes.some((node) => node.is_followed);
    // As on a page's card, shares are of the views that the column flows from.
    const sourceViews = d3.sum(
      new Set(nodes.flatMap((node) => node.links.map((link) => link.source))),
      (node) => node.count,
    );
    for (const node of nodes) {
      node.title = node.kind === "page" ? decodeName(node.page) : NODE_TITLES[node.kind];
      node.shortTitle = abbreviations.get(node.page) ?? node.title;
      node.color = getNodeColor(node, options);
      node.share = node.count / sourceViews;
      node.isDimmed = hasFollowed && node.kind === "page" && !node.is_followed;
      node.extraClicks = Math.max(0, node.outflow - node.count);
      [node.inputX, node.outputX] = [node.step * stride, node.step * stride + nodeWidth].map(mirror);
    }
  }

  const canvas = h(isForward ? ".canvas" : ".canvas.mirrored", {
    style: `width: ${totalWidth}px; height: ${height}px`,
  });
  const svg = d3.select(canvas).append("svg").attr("width", totalWidth).attr("height", height);
  const links = drawLinks(svg.attr("aria-hidden", true), columns.flat(), isForward);
  columns.forEach((nodes, step) => {
    const [title, subtitle] = describeColumn(columns, step, options);
    const style = `${isForward ? "left" : "right"}: ${step * stride}px; width: ${nodeWidth}px`;
    const buttons = nodes.map((node) => createNodeButton(node, links, options));
    canvas.append(
      h(
        ".step",
        { role: "group", "aria-label": title, style },
        h("h2", title),
        h("p.muted", subtitle),
        buttons,
      ),
    );
  });
  canvas.addEventListener("keydown", (event) => moveFocus(event, columns, isForward));
  setChildren(container, canvas);

  const scrollOffset = Math.max(0, Math.min(focusStep, columns.length - 1) + 1 - visibleCount) * stride;
  container.scrollLeft = isForward ? scrollOffset : totalWidth - width - scrollOffset;
}

function getNodeColor(node, { isComparing }) {
  if (node.kind === "arrivals") return "var(--accent)";
  if (isComparing) return `var(--${node.trend ?? "other"})`;
  return node.kind === "page" ? getPageColor(node.page) : `var(--${node.kind})`;
}

function formatNodeCount({ count, is_lower_bound: isLowerBound, is_approximate: isApproximate }) {
  return `${isLowerBound ? "≥" : isApproximate ? "≈" : ""}${formatInteger(count)}`;
}

/** Returns a column's title and its total, which omits those who made no click. */
function describeColumn(columns, step, { isForward, countsRoutes }) {
  const clickCount = columns[0][0].kind === "arrivals" ? step - 1 : step;
  const total = d3.sum(columns[step], (node) =>
    ["left", "back", "arrived"].includes(node.kind) ? 0 : node.count,
  );
  const isLowerBound = step > 0 && columns[step - 1].some((node) => node.outflow && node.is_lower_bound);
  const noun = countsRoutes ? "route" : isForward && clickCount > 0 ? "click" : "view";
  const subtitle = `${isLowerBound ? "at least " : ""}${formatCount(total, noun)}`;
  if (step === 0) return [isForward ? "Start" : "End", subtitle];
  return [
    clickCount ? `${formatCount(clickCount, "click")} ${isForward ? "later" : "earlier"}` : "First page",
    subtitle,
  ];
}

function drawLinks(svg, nodes, isForward) {
  const band = d3
    .area(
      ({ x }) => x,
      ({ span }) => span[0],
      ({ span }) => Math.max(span[1], span[0] + 1),
    )
    .curve(d3.curveBumpX);
  return svg
    .selectAll("path")
    .data(nodes.toReversed().flatMap((node) => node.links))
    .join("path")
    .attr("d", ({ source, target, sourceSpan, targetSpan }) =>
      band([
        { x: source.outputX, span: sourceSpan },
        { x: target.inputX, span: targetSpan },
      ]),
    )
    .classed("followed", ({ target }) => target.is_followed)
    .classed("dimmed", ({ target }) => target.isDimmed || target.kind !== "page")
    .style("fill", ({ target }) => target.color)
    .on("pointermove", (event, { source, target, count }) => {
      const titles = (isForward ? [source, target] : [target, source]).map(({ title }) => title);
      showTooltip(new DOMRect(event.clientX, event.clientY, 0, 8), titles.join(" → "), [
        ["Count", formatNodeCount({ ...target, count })],
        [`Share of the ${isForward ? "first" : "second"}`, formatPercent(count, source.count)],
      ]);
    })
    .on("pointerleave", hideTooltip);
}

function listNodeFacts(node, { isForward, countsRoutes }) {
  if (node.kind === "arrivals")
    return [["Views not reached by a click on this site", formatInteger(node.count)]];
  const outcomes = isForward
    ? { clicks: "Clicks made here", back: NODE_TITLES.back, left: NODE_TITLES.left }
    : { arrived: "Arrived from outside" };
  const hasOutcomes = node.kind === "page" && !countsRoutes;
  return [
    [hasOutcomes ? "Views" : "Count", formatNodeCount(node)],
    node.step > 0 && ["Share of the step before", formatPercent(node.share)],
    node.baseline_count != null && [
      "Baseline",
      `${formatInteger(node.baseline_count)} (${formatPercent(node.baseline_share)})`,
    ],
    ...Object.entries(hasOutcomes ? outcomes : {}).map(([key, label]) => [
      label,
      formatNodeCount({ ...node, count: node[key] }),
    ]),
    node.extraClicks > 0 && [
      "Further clicks, after Back or for a tab",
      `+${formatInteger(node.extraClicks)}`,
    ],
    node.kind === "other" && [
      node.hidden_page_count ? "Click to expand" : "Too rare for the report to name",
      "",
    ],
  ];
}

function createNodeButton(node, links, options) {
  const { step, count, extraClicks, scale } = node;
  const action = options.getAction(node);
  const setHighlight = (isOn) => {
    links.classed("highlighted", ({ source, target }) => isOn && (source === node || target === node));
    const { left, bottom } = node.button.querySelector(".amount").getBoundingClientRect();
    if (isOn)
      showTooltip(new DOMRect(left - 20, bottom - 36, 0, 36), node.title, listNodeFacts(node, options));
    else hideTooltip();
  };
  const createPort = (side, size) =>
    h(`span.port.${side}${size > count ? ".hatched" : ""}`, {
      style: `top: ${node.y - node.top}px; height: ${size * scale}px; --solid-height: ${count * scale}px`,
    });
  const arrow = { up: "▲ ", down: "▼ " }[node.trend] ?? "";
  const change =
    node.baseline_share != null &&
    h(`i.change.${node.trend ?? "flat"}`, `${arrow}was ${formatPercent(node.baseline_share)}`);
  const amounts = [
    h("b", formatNodeCount(node)),
    step > 0 && h("span", formatPercent(node.share)),
    change || (extraClicks > 0 && h("i", `+${formatInteger(extraClicks)}`)),
  ].filter(Boolean);
  const isPage = node.kind === "page" || node.kind === "arrivals";
  node.button = h(
    `button.node${node.isDimmed || !isPage ? ".dimmed" : ""}`,
    {
      id: `node-${step}-${node.index}`, // After Other expands, the first new node has its ID and gets its focus.
      style: `top: ${node.top}px; height: ${node.height}px; --hue: ${node.color}`,
      "aria-label": `${node.title}: ${amounts.map((amount) => amount.textContent).join(" ")}`,
      "aria-pressed": isPage && action ? Boolean(node.is_followed) : null,
      "aria-disabled": action ? null : true,
      onclick: () => (action ? action() : setHighlight(true)),
      onpointermove: ({ pointerType }) => pointerType === "mouse" && setHighlight(true),
      onpointerleave: () => setHighlight(false),
      onfocus: ({ target }) => target.matches(":focus-visible") && setHighlight(true),
      onblur: () => setHighlight(false),
    },
    step > 0 && createPort("input", count),
    node.outflow > 0 && createPort("output", node.outflow),
    h("span.title", node.shortTitle),
    h("span.amount", amounts),
  );
  return node.button;
}

/** The arrow keys move within a column, and to the nearest node of an adjacent one. */
function moveFocus(event, columns, isForward) {
  const node = columns.flat().find(({ button }) => button === event.target);
  const rowOffset = { ArrowDown: 1, ArrowUp: -1 }[event.key] ?? 0;
  const columnOffset = { ArrowRight: 1, ArrowLeft: -1 }[event.key] ?? 0;
  if (!node || !(rowOffset || columnOffset) || event.altKey || event.metaKey) return;
  const nodes = columns[node.step + (isForward ? columnOffset : -columnOffset)] ?? [];
  const target = rowOffset
    ? nodes[node.index + rowOffset]
    : d3.least(nodes, ({ top }) => Math.abs(top - node.top));
  target?.button.focus();
  event.preventDefault();
}
