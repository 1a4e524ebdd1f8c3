import assert from "node:assert/strict";
import { after } from "node:test";
import { send, serve } from "./broker.js";
import { pageTest } from "./browser.js";

const broker = await serve("target.yaml");
after(() => broker.stop());

pageTest("the migration report shows a client's text as text, and can be cleared", broker, async ({ page, visit, follow, see, region, click, confirm }) => {
  const name = "<img src=x> orders";
  await send(await broker.connect("shop"), name, [{ body: "urgent", priority: 9 }]);
  await visit("");
  await follow("Migration");
  await see("1 thing would break on Service Bus Premium, and 1 thing would differ.");
  await see(name, region("A queue or topic has a name that is not allowed"));
  await see("has priority 9", region("A message has a priority"));
  await see("100 MiB", region("Peaks against the quotas"));
  await see("XA and JTA", region("What traffic cannot show"));
  assert.equal(await page.locator("main img").count(), 0);
  await click("Clear");
  await confirm("Clear");
  await region("A message has a priority").waitFor({ state: "detached" });
});
