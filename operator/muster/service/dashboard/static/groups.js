// The lists of groups.

import { duration, element, fill, number, plural } from "./text.js";

const moment = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", hourCycle: "h23" });

const matching = (groups, filter) =>
  groups.filter((each) => `${each.namespace}/${each.name} ${each.queue} ${each.reason}`.toLowerCase().includes(filter));

function entry(group, time, facts) {
  const tag = group.reason !== "Started" && element("span", group.reason === "Failed" ? "tag bad" : "tag", group.reason);
  const details = [group.queue && `queue ${group.queue}`, group.pods && plural(group.pods, "pod"), ...facts].filter(Boolean);
  return element("div", "entry",
    element("div", "", element("b", "", `${group.namespace}/${group.name}`), element("time", "quiet", time)),
    element("div", "quiet", tag, tag && " ", details.map((each) => each.replaceAll(" ", "\u00a0")).join(" · ")),
    group.message && element("div", "", group.message));
}

const orElse = (entries, filter, text) =>
  entries.length ? entries : [element("p", "empty", filter ? "Nothing listed matches." : text)];

export function showWaiting(id, { total, reasons, groups }, { resource, filter }, now) {
  const entries = matching(groups, filter).map((group) => entry(group, duration(now - group.since), [
    group.asks[resource] > 0 && `${number(group.asks[resource])} ${resource}`,
    group.position && `number ${group.position} in line`,
    group.holding && "room is held",
    group.estimatedStart && `starts by ${moment.format(new Date(group.estimatedStart))}`,
  ]));
  const tags = Object.entries(reasons).map(([reason, count]) => element("span", "tag", `${reason} ${number(count)}`));
  const note = total ? `${entries.length < total ? `${entries.length} of ` : ""}${plural(total, "group")}` : "";
  fill(id, note, total > 1 && element("div", "tags", ...tags), ...orElse(entries, filter, `No group is ${id}.`));
}

export function showActivity(id, groups, { filter }, now) {
  const entries = matching(groups, filter).map((each) => entry(each, each.at && `${duration(now - each.at)} ago`, []));
  fill(id, "", ...orElse(entries, filter, "Nothing lately."));
}
