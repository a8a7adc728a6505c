// The line chart of views, visits and visitors over time.

import { h, makeResponsive, setChildren } from "../dom.js";
import { createDateFormat, formatInteger, parseLocalTime } from "../format.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

export const SERIES_LABELS = { views: "Views", visits: "Visits", visitors: "Visitors" };

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [230, 42, 12, 8, 24];
const MIN_DRAG_DISTANCE = 8;
const DAY = { day: "numeric", month: "short" };
const TIME = { ...DAY, hour: "2-digit", minute: "2-digit" };
const DATE_FORMATS = {
  "5 minutes": { axis: { hour: "2-digit", minute: "2-digit" }, tooltip: TIME },
  hour: { axis: TIME, tooltip: { weekday: "short", ...TIME } },
  day: { axis: DAY, tooltip: { weekday: "short", ...DAY, year: "numeric" } },
  week: { axis: { ...DAY, year: "2-digit" }, tooltip: { ...DAY, year: "numeric" } },
  month: { axis: { month: "short", year: "numeric" }, tooltip: { month: "long", year: "numeric" } },
  year: { axis: { year: "numeric" }, tooltip: { year: "numeric" } },
};

/** `baseline` is an optional second timeline. `onSelectRange(firstBucket, lastBucket)` enables dragging. */
export function createTimeChart(timeline, baseline, onSelectRange) {
  const label = `Views, visits and visitors by ${timeline.unit}. The arrow keys step through them.`;
  const chart = h(".chart", { id: "chart", tabindex: 0, role: "img", "aria-label": label });
  return makeResponsive(chart, (width) => {
    const plot = drawPlot(chart, timeline, baseline, width);
    addInteraction(chart, plot, timeline, baseline, onSelectRange);
  });
}

function formatBucket(timeline, bucket, style) {
  return createDateFormat(DATE_FORMATS[timeline.unit][style]).format(
    parseLocalTime(timeline.bucket_starts[bucket]),
  );
}

function drawPlot(chart, timeline, baseline, width) {
  const bucketCount = timeline.bucket_starts.length;
  const baselineVisits = baseline?.visits.slice(0, bucketCount) ?? [];
  const x = d3.scaleLinear([0, bucketCount - 1], [LEFT, width - RIGHT]);
  const y = d3
    .scaleLinear([0, d3.max([1, ...timeline.views, ...baselineVisits])], [HEIGHT - BOTTOM, TOP])
    .nice(4);
  const svg = d3.select(setChildren(chart)).append("svg").attr("width", width).attr("height", HEIGHT);

  const tickBuckets = d3
    .range(0, bucketCount, Math.ceil(bucketCount / (width / 120)))
    .filter((bucket) => x(bucket) < width - 40);
  const yAxis = d3.axisLeft(y).tickValues(y.ticks(4).filter(Number.isInteger)).tickFormat(d3.format("~s"));
  const xAxis = d3
    .axisBottom(x)
    .tickValues(tickBuckets)
    .tickFormat((bucket) => formatBucket(timeline, bucket, "axis"));
  const appendAxis = (offset) =>
    svg.append("g").attr("class", "axis").attr("transform", `translate(${offset})`);
  appendAxis([LEFT, 0]).call(yAxis.tickSize(LEFT + RIGHT - width).tickPadding(8));
  appendAxis([0, HEIGHT - BOTTOM]).call(xAxis.tickSize(0).tickPadding(10));

  const selection = svg
    .append("rect")
    .attr("class", "selection")
    .attr("y", TOP)
    .attr("height", y(0) - TOP);
  const cursor = svg.append("line").attr("class", "cursor").attr("y1", TOP).attr("y2", y(0));
  const area = d3.area((_, bucket) => x(bucket), y(0), y).curve(d3.curveMonotoneX);
  svg
    .append("g")
    .attr("class", "series baseline")
    .append("path")
    .attr("class", "line")
    .attr("d", area.lineY1()(baselineVisits));
  for (const key of Object.keys(SERIES_LABELS)) {
    const group = svg.append("g").attr("class", `series ${key}`);
    group.append("path").attr("class", "area").attr("d", area(timeline[key]));
    group.append("path").attr("class", "line").attr("d", area.lineY1()(timeline[key]));
    group.append("circle").attr("r", 4).datum(timeline[key]);
  }
  return { svg, x, y, cursor, selection };
}

function addInteraction(chart, { svg, x, y, cursor, selection }, timeline, baseline, onSelectRange) {
  const clampBucket = (bucket) => Math.max(0, Math.min(timeline.bucket_starts.length - 1, bucket));
  const findBucket = (event) => clampBucket(Math.round(x.invert(d3.pointer(event, chart)[0])));
  let [activeBucket, dragStart] = [0, null];

  function activateBucket(bucket) {
    activeBucket = clampBucket(bucket);
    cursor.attr("x1", x(activeBucket)).attr("x2", x(activeBucket));
    const markers = svg.classed("active", true).selectAll("circle");
    markers.attr("cx", x(activeBucket)).attr("cy", (values) => y(values[activeBucket]));
    const rows = Object.entries(SERIES_LABELS).map(([key, label]) => [
      label,
      formatInteger(timeline[key][activeBucket]),
    ]);
    if (activeBucket < baseline?.visits.length)
      rows.push(["Baseline visits", formatInteger(baseline.visits[activeBucket])]);
    const title = `${timeline.unit === "week" ? "Week of " : ""}${formatBucket(timeline, activeBucket, "tooltip")}`;
    showTooltip(markers.node().getBoundingClientRect(), title, rows);
    const [first, last] = d3.extent([dragStart?.bucket ?? activeBucket, activeBucket]);
    selection.attr("x", x(first)).attr("width", x(last) - x(first));
  }

  function deactivate() {
    dragStart = null;
    svg.classed("active", false);
    selection.attr("width", 0);
    hideTooltip();
  }

  d3.select(chart)
    .classed("selectable", Boolean(onSelectRange))
    .on("pointerdown", (event) => {
      if (onSelectRange && event.button === 0) {
        dragStart = { bucket: findBucket(event), clientX: event.clientX };
        chart.setPointerCapture(event.pointerId);
      }
      activateBucket(findBucket(event));
    })
    .on("pointermove", (event) => activateBucket(findBucket(event)))
    .on("pointerup", (event) => {
      const isDrag = dragStart && Math.abs(event.clientX - dragStart.clientX) >= MIN_DRAG_DISTANCE;
      if (isDrag) onSelectRange(...d3.extent([dragStart.bucket, findBucket(event)]));
      dragStart = null;
    })
    // A touch leaves when the finger lifts, and the tooltip must outlast that.
    .on("pointerleave", ({ pointerType }) => pointerType === "mouse" && deactivate())
    .on("pointercancel blur", deactivate)
    .on("focus", () => activateBucket(activeBucket))
    .on("keydown", (event) => {
      if (event.key === "Enter") onSelectRange?.(activeBucket, activeBucket);
      const offset = {
        ArrowLeft: -1,
        ArrowDown: -1,
        ArrowRight: 1,
        ArrowUp: 1,
        Home: -Infinity,
        End: Infinity,
      }[event.key];
      if (!offset || event.altKey || event.metaKey) return;
      event.preventDefault();
      activateBucket(activeBucket + offset);
    });
}
