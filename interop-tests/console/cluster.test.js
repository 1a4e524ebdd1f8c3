// The page of a cluster, seen through a follower of three real nodes.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { serve } from "./broker.js";
import { pageTest } from "./browser.js";

/** Nothing else listens on this address, so the port stays free. */
async function peerAddress(host) {
  const server = createServer().listen(0, host);
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `${host}:${port}`;
}

const folder = await mkdtemp(join(tmpdir(), "busbar-cluster-"));
const secret = join(folder, "secret");
await writeFile(secret, randomBytes(32).toString("hex"), { mode: 0o600 });
const peers = `a=${await peerAddress("127.0.0.2")},b=${await peerAddress("127.0.0.3")},c=${await peerAddress("127.0.0.4")}`;
const nodes = await Promise.all(["a", "b", "c"].map((name) => serve("shop.yaml", "--node", name, "--peers", peers, "--cluster-secret-file", secret)));
const [a, b, c] = nodes;
const single = await serve("shop.yaml");
after(async () => {
  for (const node of nodes) node.kill();
  await single.stop();
  await rm(folder, { recursive: true });
});
while (!(await fetch(`${c.origin}/ready`)).ok) await setTimeout(50);

pageTest("a single node has no cluster page", single, async ({ page, visit, see }) => {
  await visit("");
  await see("Audit trail");
  assert.equal(await page.getByRole("link", { name: "Cluster" }).count(), 0);
});

pageTest("a cluster is watched, handed over and shrunk", c, async ({ visit, follow, figure, rows, row, see, click, confirm }) => {
  await visit("");
  await follow("Cluster");
  await figure("Voters up", "3 of 3");
  await figure("Leader", "a");
  await click("Hand over to b");
  await confirm("Hand over");
  await figure("Leader", "b");

  a.kill();
  await see("unreachable", row("127.0.0.2"));
  await see("stops if it loses one more node");
  await click("Remove a");
  await confirm("Remove");
  await rows(2);

  b.kill();
  await see("Node c knows of no leader");
  await figure("Leader", "None");
}, { refusals: /50[23]/ });
