// The nodes, by pool and rack. Each is a tile that fills from the left with what is used, held and so on.

import { byName, element, number, plural } from "./text.js";

export const PARTS = ["used", "held", "stranded", "unavailable", "free"];
// The first size is taken at which the map is no taller than TALLEST.
const SIZES = [[96, 20, 8], [64, 14, 5], [40, 10, 4], [24, 8, 2], [16, 6, 1], [8, 6, 1], [8, 3, 1]];
const TALLEST = 440, HEADING = 24, CAPTION = 15, BETWEEN = 10, NARROWEST_RACK = 64;
const canvas = document.querySelector("canvas"), tip = document.querySelector("#tip");
let drawn = null;

// The sum of each part over these nodes.
export function roomOf(columns, indexes) {
  const sum = (part) => indexes.reduce((total, index) => total + (columns?.[part][index] ?? 0), 0);
  const [capacity, used, held, stranded, unavailable] = ["capacity", ...PARTS.slice(0, -1)].map(sum);
  return { capacity, used, held, stranded, unavailable, free: Math.max(0, capacity - used - held - stranded - unavailable) };
}

// The pools and their racks in order, with the nodes that offer the resource.
export function arrange(view, resource) {
  const racks = view.racks.map((rack) => ({ ...rack, nodes: [] })), pools = new Map();
  view.rack.forEach((rack, index) => view.resources[resource]?.capacity[index] && racks[rack].nodes.push(index));
  for (const rack of racks.sort((a, b) => byName(a.pool, b.pool) || byName(a.name, b.name))) {
    if (!rack.nodes.length) continue;
    rack.nodes.sort((a, b) => byName(view.names[a], view.names[b]));
    if (!pools.has(rack.pool)) pools.set(rack.pool, []);
    pools.get(rack.pool).push(rack);
  }
  return [...pools].map(([name, racks]) => ({ name, racks, nodes: racks.flatMap((rack) => rack.nodes) }));
}

function layOut(pools, width, [w, h, gap]) {
  const tiles = [], captions = [], headings = [], fit = Math.max(1, Math.floor((width + gap) / (w + gap)));
  let y = 0;
  for (const pool of pools) {
    headings.push({ pool, y });
    y += HEADING;
    const caption = pool.racks.some((rack) => rack.name) ? CAPTION : 0;
    const fair = Math.floor((width / pool.racks.length - BETWEEN) / (w + gap));
    let x = 0, tallest = 0;
    for (const rack of pool.racks) {
      const across = Math.min(fit, rack.nodes.length, Math.max(fair, Math.ceil(NARROWEST_RACK / w)));
      const wide = across * (w + gap) - gap;
      if (x && x + wide > width) [x, y, tallest] = [0, y + tallest + BETWEEN / 2, 0];
      if (caption) captions.push({ text: rack.name || "no label", x, y, wide });
      rack.nodes.forEach((index, place) => tiles.push(
        { index, rack, x: x + (place % across) * (w + gap), y: y + caption + Math.floor(place / across) * (h + gap) }));
      tallest = Math.max(tallest, caption + Math.ceil(rack.nodes.length / across) * (h + gap));
      x += wide + BETWEEN + gap;
    }
    y += tallest + BETWEEN / 2;
  }
  return { tiles, captions, headings, height: y, w, h, gap };
}

const describe = (room) => PARTS.filter((part) => room[part] > 0.01).map((part) => `${number(room[part])} ${part}`).join(", ");

function shorten(pen, text, width) {
  let kept = text;
  while (kept.length > 1 && pen.measureText(kept).width > width) kept = kept.slice(1);
  return kept === text ? text : `…${kept.slice(1)}`;
}

export function showNodes(view, pools, resource) {
  const columns = view.resources[resource], count = pools.reduce((sum, pool) => sum + pool.nodes.length, 0);
  document.querySelector("#nodes .empty").hidden = count > 0;
  document.querySelector("#nodes small").textContent =
    count ? `${number(count)} with ${resource}${view.rackLabel ? ` · by ${view.rackLabel}` : ""}` : "";
  canvas.hidden = !count;
  if (!count) return;
  const width = canvas.clientWidth, style = getComputedStyle(canvas);
  let layout;
  for (const size of SIZES) if ((layout = layOut(pools, width, size)).height <= TALLEST) break;
  const { w, h } = layout, pen = canvas.getContext("2d"), colour = (name) => style.getPropertyValue(`--${name}`);
  [canvas.width, canvas.height] = [width * devicePixelRatio, layout.height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "top";

  const summaries = layout.headings.map(({ pool, y }) => {
    const summary = `${plural(pool.nodes.length, "node")} · ${describe(roomOf(columns, pool.nodes))}`;
    [pen.font, pen.fillStyle] = [`600 13px ${style.fontFamily}`, colour("text")];
    pen.fillText(pool.name, 0, y + 4);
    const after = pen.measureText(pool.name).width + 10;
    [pen.font, pen.fillStyle] = [`12px ${style.fontFamily}`, colour("quiet")];
    pen.fillText(summary, after, y + 5, width - after);
    return `Pool ${pool.name}: ${summary}`;
  });
  canvas.ariaLabel = summaries.join(". ");
  pen.font = `11px ${style.fontFamily}`;
  for (const { text, x, y, wide } of layout.captions) pen.fillText(shorten(pen, text, wide + BETWEEN / 2), x, y + 1);

  const paints = PARTS.map(colour), card = colour("card");
  for (const { index, x, y } of layout.tiles) {
    const room = roomOf(columns, [index]), edge = (amount) => Math.round((w * amount) / room.capacity);
    let filled = 0;
    PARTS.forEach((part, order) => {
      if (!room[part]) return;
      pen.fillStyle = paints[order];
      pen.fillRect(x + edge(filled), y, edge(filled + room[part]) - edge(filled), h);
      filled += room[part];
    });
    pen.fillStyle = card;
    if (w / room.capacity >= 5) for (let unit = 1; unit < room.capacity; unit++) pen.fillRect(x + edge(unit), y, 1, h);
  }
  drawn = { ...layout, view, columns };
}

canvas.addEventListener("pointermove", ({ offsetX, offsetY, clientX, clientY }) => {
  const { tiles, w, h, gap, view, columns } = drawn;
  const tile = tiles.find(({ x, y }) => offsetX >= x && offsetX < x + w + gap && offsetY >= y && offsetY < y + h + gap);
  tip.hidden = !tile;
  if (!tile) return;
  tip.replaceChildren(element("b", "", view.names[tile.index]), tile.rack.name && ` in ${tile.rack.name}`,
    element("div", "", describe(roomOf(columns, [tile.index]))));
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - 290))}px`;
  tip.style.top = `${clientY + 16}px`;
});
canvas.addEventListener("pointerleave", () => (tip.hidden = true));
