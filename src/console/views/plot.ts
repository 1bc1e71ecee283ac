import { DAY, formatDuration, HOUR, MINUTE, SECOND } from "../../core/duration.js";
import type { Distribution } from "../../handles/lifetimes/histogram.js";
import { type Html, html } from "../html.js";

const TICKS = [SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];
/** In pixels. Across, places are percentages, so that the text keeps its size on any screen. */
const [HEIGHT, TOP, BASE] = [190, 44, 168];
const COLUMNS = 36;
/** The share of the narrowest plot, on a phone of 320 pixels, that a character takes. */
const CHARACTER = 9 / 240;

interface Limit {
  /** Its key in the configuration. */
  name: string;
  ms?: number;
  advisedMs?: number;
}

/** A histogram on a logarithmic time axis, with the limit and the advice drawn on it. */
export function plot(title: string, { bars, samples, p50, p99 }: Distribution, limit: Limit): Html {
  const times = [...bars.map(({ ms }) => ms), limit.ms ?? [], limit.advisedMs ?? []].flat();
  // Nobody sets a limit of under a second, so all that is faster shares the first column.
  const from = Math.log2(Math.max(SECOND, Math.min(...times)) / 2);
  const to = Math.max(from + 6, Math.log2(Math.max(...times) * 2));
  const across = (ms: number) => Math.max(0, (Math.log2(ms) - from) / (to - from));
  const percent = (share: number) => `${(share * 100).toFixed(2)}%`;

  // Columns hold equally many of the report's buckets, and one starts at the limit.
  const width = Math.ceil(((to - from) / COLUMNS) * 8) / 8;
  const origin = Math.log2(limit.ms ?? SECOND);
  const columns = new Map<number, number>();
  for (const { ms, count } of bars) {
    const middle = Math.max(from + width, Math.log2(ms) - 1 / 16);
    const column = Math.floor((middle - origin) / width);
    columns.set(column, (columns.get(column) ?? 0) + count);
  }
  const tallest = Math.max(...columns.values());
  const rectangles = [...columns].map(([column, count]) => {
    const [start, end] = [2 ** (origin + column * width), 2 ** (origin + (column + 1) * width)];
    const height = Math.max(2, Math.round((count / tallest) * (BASE - TOP)));
    return html`<rect class="${limit.ms && column >= 0 ? "over" : "within"}" x="${percent(across(start))}" y="${BASE - height}"
      width="${percent((width / (to - from)) * 0.85)}" height="${height}" rx="1.5"><title>${count} up to ${formatDuration(end)}</title></rect>`;
  });

  let labelledTo = 0;
  const ticks = TICKS.flatMap((ms) => {
    const [x, label] = [percent(across(ms)), formatDuration(ms)];
    const half = ((label.length + 0.5) * CHARACTER) / 2;
    // A tick is left out if, on a phone, its label would be clipped or touch the one before.
    if (across(ms) - half < labelledTo || across(ms) + half > 1) return [];
    labelledTo = across(ms) + half;
    return html`<line class="grid" x1="${x}" x2="${x}" y1="${TOP}" y2="${BASE + 4}"/>
      <text x="${x}" y="${HEIGHT - 4}" text-anchor="middle">${label}</text>`;
  });
  const markers = [
    { style: "limit", label: limit.name, ms: limit.ms ?? 0 },
    { style: "advised", label: "advised", ms: limit.advisedMs ?? 0 },
  ].filter(({ ms }) => ms > 0);
  // Both labels point one way if they can, and the one behind is higher, so that neither crosses the other's line.
  const way = markers.every(({ ms }) => across(ms) > 0.5) ? -1 : 1;
  const placed = markers
    .sort((a, b) => way * (a.ms - b.ms))
    .map(({ style, label, ms }, row) => {
      const [at, y, text] = [across(ms), 14 + 19 * row, `${label} ${formatDuration(ms)}`];
      const width = (text.length + 1) * CHARACTER;
      const side = [way, -way].find((side) => (side < 0 ? at : 1 - at) >= width) ?? 0;
      const anchor = side < 0 ? "end" : side > 0 ? "start" : "middle";
      return {
        line: html`<g class="${style}"><line x1="${percent(at)}" x2="${percent(at)}" y1="${side ? y - 10 : y + 4}" y2="${BASE}"/></g>`,
        label: html`<g class="${style}"><text x="${percent(at)}" y="${y}" dx="${6 * side}" text-anchor="${anchor}">${text}</text></g>`,
      };
    });

  const summary = `Median ${formatDuration(p50)}; 99% of ${samples} within ${formatDuration(p99)}`;
  return html`<figure class="plot">
    <figcaption><h3>${title}</h3><small>${summary}</small></figcaption>
    <svg width="100%" height="${HEIGHT}" role="img" aria-label="${title}. ${summary}.${limit.ms && ` The limit is ${formatDuration(limit.ms)}.`}">
      ${ticks}${rectangles}<line class="grid" x1="0" x2="100%" y1="${BASE}" y2="${BASE}"/>
      ${placed.map(({ line }) => line)}${placed.map(({ label }) => label)}
    </svg>
  </figure>`;
}
