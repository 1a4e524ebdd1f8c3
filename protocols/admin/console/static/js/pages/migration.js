import { call, get } from "../api.js";
import { count, dateTime, size } from "../format.js";
import { openDialog } from "../ui/dialog.js";
import { h, update } from "../ui/dom.js";
import { card, clipped, facts, pageHeader, stat } from "../ui/layout.js";
import { badge } from "../ui/notices.js";
import { table } from "../ui/table.js";

/** @param {import("../view.js").View} view */
export function migrationPage(view) {
  const content = h("div.page");
  view.poll(async (signal) => {
    /** @type {Api.MigrationReport} */
    const report = await get(["migration"], signal);
    update(content, [
      h("div.notice", { className: report.fails ? "bad" : "good" }, h("strong", report.verdict)),
      h("div.stats",
        stat(report.enforced ? "Enforced since" : "Watched since", dateTime(report.traffic.since)),
        stat("Connections", count(report.traffic.connections)),
        stat("Sent", count(report.traffic.sent)),
        stat("Delivered", count(report.traffic.delivered)),
        stat("Checks passed", `${report.passed.length} of ${report.passed.length + report.failed.length}`)),
      report.failed.map(failure),
      card("Peaks against the quotas", peaks(report.peaks)),
      card("What traffic cannot show", h("div.padded", facts(report.blindSpots.map(({ title, advice }) => [title, advice])))),
    ]);
  }, 5000);
  const clear = () => openDialog({ title: "Clear the report", content: "Its findings and peaks will be forgotten.", verb: "Clear", dangerous: true }, async () => {
    await call("DELETE", ["migration"]);
    view.refresh();
    return "Cleared the report";
  });
  return [
    pageHeader("Migration", ["What clients do that would break on the target. For a file, run ", h("code", "busbar migrate report --format html"), "."],
      h("button", { onclick: clear }, "Clear")),
    content,
  ];
}

/** @param {Api.FailedCheck} check */
function failure({ id, title, severity, effect, advice, source, unconfirmed, findings }) {
  const list = table([
    { title: "Client", style: "short", cell: (/** @type {Api.Finding} */ { client }) => clipped(client) },
    { title: "Destination", style: "name", cell: ({ destination }) => clipped(destination) },
    { title: "Count", style: "number", cell: (finding) => count(finding.count) },
    { title: "Example", style: "prose", cell: ({ example }) => example },
    { title: "Last", style: "muted", cell: ({ last }) => dateTime(last) },
  ], ({ client, destination }) => `${client}\n${destination}`);
  list.show(findings, null);
  return card(title, [
    list.element,
    h("div.padded", facts([
      ["On the target", effect],
      ["What to change", advice],
      ["Unconfirmed", unconfirmed],
      ["Source", h("a", { href: source, target: "_blank", rel: "noreferrer" }, source)],
    ])),
  ], h("div.inline", h("code", id), badge(severity, severity === "breaks" ? "bad" : "warn")));
}

const units = { count, bytes: size, milliseconds: (/** @type {number} */ ms) => `${count(Math.round(ms / 100) / 10)} s` };

/** @param {Api.Peak[]} all */
function peaks(all) {
  const list = table([
    { title: "What", cell: (/** @type {Api.Peak} */ { title }) => title },
    { title: "Peak", style: "number", cell: ({ unit, value }) => units[unit](value) },
    { title: "Quota", style: "number", cell: ({ unit, quota }) => (quota ? units[unit](quota) : "–") },
    { title: "Use", style: "number", cell: ({ value, quota }) => (quota ? badge(`${count(Math.round((100 * value) / quota))}%`, value > quota ? "bad" : "plain") : "–") },
    { title: "Destination", style: "wide", cell: ({ destination }) => clipped(destination) },
  ], ({ id }) => id);
  list.show(all, null);
  return list.element;
}
