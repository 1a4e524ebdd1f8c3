// Starts the console, and shows the login form or the page that the address names.

import { ApiError, broker, call, forgetLogin } from "./api.js";
import { entityPage } from "./entity/page.js";
import { forgetHistory } from "./history.js";
import { auditPage } from "./pages/audit.js";
import { bridgesPage } from "./pages/bridges.js";
import { clusterPage } from "./pages/cluster.js";
import { connectionsPage } from "./pages/connections.js";
import { entitiesPage } from "./pages/entities.js";
import { loginPage } from "./pages/login.js";
import { migrationPage } from "./pages/migration.js";
import { overviewPage } from "./pages/overview.js";
import { topologyPage } from "./pages/topology.js";
import { sidebar } from "./sidebar.js";
import { fill, h } from "./ui/dom.js";
import { empty, problem, toasts } from "./ui/notices.js";
import { View } from "./view.js";

/** @import { Child } from "./ui/dom.js" */

/** By the first segment of the address. @type {Map<string, (view: View) => Child>} */
const pages = new Map([
  ["", overviewPage],
  ["queues", (view) => entitiesPage(view, "queue")],
  ["topics", (view) => entitiesPage(view, "topic")],
  ["subscriptions", (view) => entitiesPage(view, "subscription")],
  ["queue", (view) => entityPage(view, "queue")],
  ["topic", (view) => entityPage(view, "topic")],
  ["subscription", (view) => entityPage(view, "subscription")],
  ["topology", topologyPage],
  ["bridges", bridgesPage],
  ["cluster", clusterPage],
  ["connections", connectionsPage],
  ["audit", auditPage],
  ["migration", migrationPage],
]);

const root = h("div.app");
const offline = h("div.offline", { role: "alert" });

/** Undefined until the broker has let the user in. @type {Api.Status | undefined} */
let status;
/** @type {View | undefined} */
let view;

function leavePage() {
  view?.close();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function showPage() {
  if (!status) return;
  leavePage();
  view = new View(location.hash, status);
  const page = pages.get(view.segments[0]) ?? (() => empty("There is no such page", "Choose one from the menu."));
  const main = h("main", { tabIndex: -1 }, view.problems, page(view));
  fill(root, sidebar(view, () => main.focus(), showLogin), main);
  document.title = `${main.querySelector("h1")?.textContent ?? "Not found"} · Busbar`;
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function showLogin() {
  leavePage();
  status = undefined;
  forgetLogin();
  forgetHistory();
  document.title = "Sign in · Busbar";
  fill(root, loginPage(enter));
  root.querySelector("input")?.focus();
}

async function enter() {
  status = await call("GET", ["status"]);
  showPage();
}

async function start() {
  try {
    await enter();
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) {
      showLogin();
    } else {
      fill(root, h("main.alone", problem(error), h("button", { onclick: start }, "Try again")));
    }
  }
}

broker.addEventListener("reachable", () => fill(offline));
broker.addEventListener("unreachable", () => {
  if (status) offline.textContent ||= "The broker cannot be reached. What you see may be out of date. Trying again…";
});
broker.addEventListener("unauthenticated", () => status && showLogin());
addEventListener("hashchange", showPage);
addEventListener("keydown", (event) => {
  const search = root.querySelector("input[type=search]");
  const typing = document.activeElement?.matches("input, textarea, select, dialog *");
  if (event.key === "/" && !typing && search instanceof HTMLElement) {
    event.preventDefault();
    search.focus();
  }
});

document.body.append(offline, root, toasts);
start();
