// The menu at the side of every page.

import { href } from "./addresses.js";
import { h, svg } from "./ui/dom.js";

/** Each has its segment of the address, its label, and the outline of its icon. */
const sections = [
  ["", "Overview", "M1.5 8.5h3l2-5.5 3 10 2-4.5h3"],
  ["queues", "Queues", "M2.5 4v8M6 4v8M9.5 4v8M12 5.5 14.5 8 12 10.5"],
  ["topics", "Topics", "M1.5 8h13M5 8c4 0 3-5 7-5h2.5M5 8c4 0 3 5 7 5h2.5"],
  ["subscriptions", "Subscriptions", "M2 3h12L9.5 8.5V13l-3-1.5v-3z"],
  ["topology", "Topology", "M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8H8M10.5 4H8v8h2.5"],
];
const managersSections = [
  ["bridges", "Bridges", "M2 5h12l-3-3M14 11H2l3 3"],
  ["connections", "Connections", "M6 1.5v3M10 1.5v3M3.5 4.5h9V7a4.5 4.5 0 0 1-9 0zM8 11.5v3"],
  ["audit", "Audit trail", "M3 1.5h10v13H3zM5.5 5h5M5.5 8h5M5.5 11h3"],
];
const migration = ["migration", "Migration", "M1.5 8h8M6.5 5l3 3-3 3M9.5 2.5h5v11h-5"];
const cluster = ["cluster", "Cluster", "M6 1.5h4v4H6zM1.5 10.5h4v4h-4zM10.5 10.5h4v4h-4zM7 5.5l-3.5 5M9 5.5l3.5 5M5.5 12.5h5"];

/**
 * @param {import("./view.js").View} view
 * @param {() => void} skip Moves the focus past the menu.
 * @param {() => void} signOut
 */
export function sidebar({ status, segments: [current] }, skip, signOut) {
  const link = (/** @type {string[]} */ [segment, label, outline]) =>
    h("a", { href: href([segment]), ariaCurrent: segment === current || segment === `${current}s` ? "page" : null },
      svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: outline })),
      label);
  return h("aside.sidebar",
    h("button.skip", { onclick: skip }, "Skip to the page"),
    h("div.brand", "Busbar"),
    h("nav", { ariaLabel: "Main" }, sections.map(link), status.manager && [h("hr"), status.leader && link(cluster), managersSections.map(link), status.target && link(migration)]),
    h("footer",
      h("div.clip", location.host),
      status.open ? h("div", "Open: no login needed") : h("div.clip", `Signed in as ${status.user}`),
      !status.open && h("button.small", { onclick: signOut }, "Sign out")));
}
