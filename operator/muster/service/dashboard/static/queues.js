// The queue tree, for one pool and one resource.

import { element, fill, number } from "./text.js";

const FIGURES = ["used", "share", "guaranteed", "limit"];
const OPEN_UP_TO = 60;
const MOST_ROWS = 300;
const toggled = new Set();

export function toggle(name) {
  if (!toggled.delete(name)) toggled.add(name);
}

function bar(figures, scale) {
  const marks = ["share", "used", "guaranteed", "limit"].map((name) => {
    if (figures[name] === undefined || figures[name] > scale) return null;
    const mark = element("i", name);
    mark.style[name === "share" || name === "used" ? "width" : "left"] = `${(100 * figures[name]) / scale}%`;
    return mark;
  });
  return element("div", "bar", ...marks);
}

function label(queue, depth, open) {
  const fold = element(open === undefined ? "span" : "button", "fold");
  fold.style.marginLeft = `${14 * depth}px`;
  if (open !== undefined) {
    Object.assign(fold, { textContent: open ? "▾" : "▸", value: queue.name, ariaExpanded: open, ariaLabel: queue.name });
  }
  const cell = element("td", "", fold, queue.name, queue.state !== "Open" && element("span", "tag bad", queue.state));
  cell.title = queue.name;
  return cell;
}

export function showQueues({ total, queues }, { pool, resource, filter }, capacity) {
  // A pool may be granted to a queue and not to its parent. Children come after parents.
  const wanted = new Set(), parents = new Set();
  for (const queue of queues.toReversed()) {
    if (wanted.has(queue.name) || (Object.hasOwn(queue.pools, pool) && queue.name.includes(filter))) {
      wanted.add(queue.name).add(queue.parent);
      parents.add(queue.parent);
    }
  }
  const childDepth = new Map([[null, 0]]), shown = [];
  for (const queue of queues) {
    const depth = childDepth.get(queue.parent);
    if (depth === undefined || !wanted.has(queue.name)) continue;
    const open = (wanted.size <= OPEN_UP_TO || filter !== "") !== toggled.has(queue.name);
    if (open) childDepth.set(queue.name, depth + 1);
    const figures = Object.fromEntries(FIGURES.map((name) => [name, queue.pools[pool]?.[name]?.[resource]]));
    shown.push({ queue, depth, figures, open: parents.has(queue.name) ? open : undefined });
  }
  // A limit beyond the pool's size would squeeze every bar.
  const reach = ({ used, share, guaranteed, limit }) => [used, share, guaranteed, limit <= capacity ? limit : 0];
  const scale = Math.max(1, ...shown.flatMap(({ figures }) => reach(figures).filter(Boolean)));
  const rows = shown.slice(0, MOST_ROWS).map(({ queue, depth, figures, open }) => {
    const cells = [figures.used ?? 0, figures.share, figures.guaranteed, figures.limit, queue.running, queue.waiting];
    return element("tr", "", label(queue, depth, open), element("td", "", bar(figures, scale)),
      ...cells.map((value) => (value === undefined ? element("td", "quiet", "–") : element("td", "", number(value)))));
  });
  const titles = ["Queue", "", "Used", "Share", "Guar.", "Limit", "Running", "Waiting"];
  const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
  for (const cell of [...head.children].slice(-2)) cell.title = "Groups, over all pools";
  const note = `${rows.length < total ? `${number(rows.length)} of ` : ""}${number(total)}`;
  fill("queues", note, rows.length ? element("table", "", head, ...rows) : element("p", "empty", "No queue matches."));
}
