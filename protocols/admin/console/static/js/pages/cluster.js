import { call, get } from "../api.js";
import { count } from "../format.js";
import { openDialog } from "../ui/dialog.js";
import { h, update } from "../ui/dom.js";
import { clipped, pageHeader, stat } from "../ui/layout.js";
import { badge, empty } from "../ui/notices.js";
import { figure, table } from "../ui/table.js";

/** @import { View } from "../view.js" */

/** @type {Record<Api.ClusterNode["state"], "good" | "warn" | "bad" | "plain">} */
const tones = { up: "good", "receiving-snapshot": "warn", unreachable: "bad", unknown: "plain" };

/** @param {View} view */
export function clusterPage(view) {
  const notices = h("div.stack");
  const stats = h("div.stats");
  const list = table([
    { title: "Node", style: "name", cell: (/** @type {Api.ClusterNode} */ { name }) => h("strong", clipped(name)) },
    { title: "Role", cell: ({ role }) => (role === "leader" ? h("strong", role) : role) },
    { title: "State", cell: ({ state }) => badge(state.replace("-", " "), tones[state]) },
    { title: "Entries behind", style: "number", cell: ({ state, lag }) => state !== "unknown" && figure(lag) },
    { title: "Peer address", style: "name", cell: ({ address }) => clipped(address) },
    { title: "Client address", style: "name", cell: ({ clients }) => clipped(clients) },
    { title: "", style: "number", cell: (node) => actions(view, node) },
  ], (node) => node.name);
  view.poll(async (signal) => {
    /** @type {Api.Cluster} */
    const { node, leader, term, committed, waiting, members } = await get(["cluster"], signal);
    const voters = members.filter(({ role }) => role !== "learner");
    const up = voters.filter(({ state }) => state === "up").length;
    update(notices, leader
      ? 2 * (up - 1) <= voters.length && h("div.notice.warn", "The cluster stops if it loses one more node.")
      : h("div.notice.bad", h("strong", `Node ${node} knows of no leader: `), waiting ?? "there is an election, or it cannot reach a majority of the nodes."));
    update(stats,
      stat("Leader", leader ?? "None", { alarming: !leader }),
      leader && stat("Voters up", `${up} of ${voters.length}`, { alarming: up < voters.length }),
      stat("Term", count(term)),
      stat("Committed entries", count(committed)));
    list.show(members, empty("No members yet", "This node has not joined a cluster."));
  });
  return [pageHeader("Cluster", "A message is confirmed once a majority of these nodes has stored it."), notices, stats, h("div.card", list.element)];
}

/** @param {View} view @param {Api.ClusterNode} node */
function actions(view, { name, role, state }) {
  return role !== "leader" && state !== "unknown" && [
    role === "follower" && state === "up" && h("button.small", { ariaLabel: `Hand over to ${name}`, onclick: () => handOver(view, name) }, "Hand over"),
    " ",
    h("button.small", { ariaLabel: `Remove ${name}`, onclick: () => remove(view, name) }, "Remove"),
  ];
}

/** @param {View} view @param {string} name */
function handOver(view, name) {
  const content = h("p", "This makes ", h("strong", name), " the leader. Every client must connect again, and non-persistent messages are lost.");
  openDialog({ title: "Hand over", content, verb: "Hand over", closed: () => view.refresh() }, async () => {
    await call("POST", ["cluster", "handover"], { body: { to: name } });
    return `Handing over to ${name}`;
  });
}

/** @param {View} view @param {string} name */
function remove(view, name) {
  const content = h("p", "This takes ", h("strong", name), " out of the cluster and stops it. It can come back only with an empty data folder.");
  openDialog({ title: "Remove node", content, verb: "Remove", dangerous: true, closed: () => view.refresh() }, async () => {
    await call("DELETE", ["cluster", "nodes", name]);
    return `Removed ${name}`;
  });
}
