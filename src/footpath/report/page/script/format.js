// Formats numbers, durations and dates.

export const formatInteger = d3.format(",");
export const formatDecimal = d3.format(",.1f");
export const formatPrecisePercent = (share) => (share == null ? "–" : d3.format(".2~%")(share));
export const formatRate = (rate) =>
  rate == null ? "–" : d3.format(rate > 0 && rate < 0.01 ? ".2~p" : ".1%")(rate);

/** Returns "0%" only if `part` is 0, and "100%" only if it equals `total`. */
export function formatPercent(part, total = 1) {
  if (!Number.isFinite(part) || !total) return "–";
  const rounded = Math.round((100 * part) / total);
  if (rounded === 0 && part > 0) return "<1%";
  return rounded === 100 && part < total ? ">99%" : `${formatInteger(rounded)}%`;
}

export function formatCount(count, noun, plural = `${noun}s`) {
  return `${formatInteger(count)} ${count === 1 ? noun : plural}`;
}

export function formatDuration(exactSeconds) {
  if (exactSeconds == null) return "–";
  const seconds = Math.round(exactSeconds);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return seconds % 60 ? `${minutes}m ${seconds % 60}s` : `${minutes}m`;
  return `${formatInteger(Math.floor(minutes / 60))}h ${minutes % 60}m`;
}

/** Returns a label for each histogram bin around `edges`, which are in seconds. */
export function formatDurationBins(edges) {
  return [
    `under ${formatDuration(edges[0])}`,
    ...d3.pairs(edges, (low, high) => `${formatDuration(low)} – ${formatDuration(high)}`),
    `${formatDuration(edges.at(-1))} or more`,
  ];
}

/** Parses a date or time in the site's zone as if it were UTC, so that the reader's zone cannot shift it. */
export function parseLocalTime(text) {
  return new Date(text.includes("T") ? `${text}Z` : text);
}

export function addDays(day, dayCount) {
  return new Date(parseLocalTime(day).getTime() + dayCount * 86_400_000).toISOString().slice(0, 10);
}

export function createDateFormat(options) {
  return new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC" });
}

export function formatPeriod(since, until) {
  const [start, end] = [since, until].map(parseLocalTime);
  if (!(start <= end)) return `${since} – ${until}`;
  const time = `${since}${until}`.includes("T") && { hour: "2-digit", minute: "2-digit" };
  return createDateFormat({ day: "numeric", month: "short", year: "numeric", ...time }).formatRange(
    start,
    end,
  );
}

export function quoteShellWord(text) {
  return /^[\w/.:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
