// Polls the API while the page is visible, and draws what it says.

import { showActivity, showWaiting } from "./groups.js";
import { arrange, roomOf, showNodes } from "./map.js";
import { showQueues, toggle } from "./queues.js";
import { element, number } from "./text.js";

const EVERY = 2000, PATIENCE = 15000;
const VIEWS = ["queues", "waiting", "nodes", "activity"];
const $ = (id) => document.getElementById(id);
const picked = {};
let data = null;

// The reader's choice stands while it is on offer. Otherwise it is the first.
function offer(id, names) {
  const select = $(id);
  if (names.join() !== [...select.options].map((option) => option.value).join()) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  const value = names.includes(picked[id]) ? picked[id] : names[0];
  if (select.value !== value) select.value = value;
  return value;
}

function showReplica({ identity, shards, leads }) {
  const others = shards.filter((shard) => !leads.includes(shard));
  const role = !leads.length ? "standby" : others.length ? `leader of ${leads.join(", ")}` : "leader";
  $("replica").textContent = `${identity} · ${role}`;
  $("standby").hidden = !others.length;
  $("standby").textContent =
    `${leads.length ? `This replica does not lead ${others.join(", ")}` : "This replica is a standby"}. ` +
    "Only the leader shows held room, evictions of lone pods, when groups finished, and groups that are gone. " +
    "Shares here are those that it last wrote.";
}

function showTotals(room, resource) {
  const tile = (value, text, key) => element("div", "", element("b", "", value), element("span", `quiet ${key}`, text));
  const running = data.queues.queues.reduce((sum, queue) => sum + (queue.parent ? 0 : queue.running), 0);
  $("totals").replaceChildren(
    tile(`${Math.round((100 * room.used) / (room.capacity || 1))}%`, `of ${number(room.capacity)} ${resource}`, ""),
    ...["used", "free", "held", "stranded"].map((part) => tile(part === "held" && !data.leading ? "–" : number(room[part]), part, `key ${part}`)),
    tile(number(running), "running groups", ""),
    tile(number(data.waiting.waiting.total), "waiting groups", ""));
}

function draw() {
  if (!data) return;
  const { nodes, queues, waiting, activity, now } = data, offered = Object.keys(nodes.resources);
  const resource = offer("resource", offered.length ? offered : ["cpu"]);
  const pools = arrange(nodes, resource), room = (indexes) => roomOf(nodes.resources[resource], indexes);
  const largestFirst = pools.toSorted((a, b) => b.nodes.length - a.nodes.length).map((each) => each.name);
  const pool = offer("pool", [...new Set([...largestFirst, ...queues.queues.flatMap((each) => Object.keys(each.pools))])]);
  const choice = { pool, resource, filter: $("filter").value.trim().toLowerCase() };
  showTotals(room(pools.flatMap((each) => each.nodes)), resource);
  showQueues(queues, choice, room(pools.find((each) => each.name === pool)?.nodes ?? []).capacity);
  for (const id of ["waiting", "refused"]) showWaiting(id, waiting[id], choice, now);
  for (const id of ["started", "evicted", "finished"]) showActivity(id, activity[id], choice, now);
  showNodes(nodes, pools, resource);
}

async function get(view) {
  const response = await fetch(`api/v1/${view}`, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw new Error(`${view}: ${response.status}`);
  return response.json();
}

// Returns what is wrong, if anything.
async function refresh() {
  try {
    const replica = await get("replica"), fresh = { now: replica.at, leading: replica.leads.length > 0 };
    showReplica(replica);
    if (!replica.current) return "Muster is loading the cluster, or has lost touch with the API server.";
    for (const view of VIEWS) fresh[view] = await get(view);
    data = fresh;
    return "";
  } catch {
    return "Muster does not answer. If you use kubectl port-forward, start it again.";
  }
}

async function poll() {
  const trouble = document.hidden && data ? null : await refresh();
  setTimeout(poll, EVERY);
  if (trouble === null) return;
  $("trouble").hidden = !trouble;
  $("trouble").textContent = trouble && data ? `${trouble} This is as of ${new Date(data.now * 1000).toLocaleTimeString()}.` : trouble;
  draw();
}

for (const id of ["pool", "resource", "filter"]) {
  $(id).addEventListener("input", () => {
    picked[id] = $(id).value;
    draw();
  });
}
$("queues").addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  toggle(target.value);
  draw();
  [...$("queues").querySelectorAll("button")].find((button) => button.value === target.value)?.focus();
});
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
poll();
