// Runs the busbar binary, and gives tests their own ways to it, apart from the console's.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import rhea from "rhea";

const binary = process.env.BUSBAR_BIN ?? join(import.meta.dirname, "../../bin/busbar");

/** Starts a broker on a free port, with a configuration file from this folder and any further flags. */
export async function serve(config, ...flags) {
  const child = spawn(binary, ["serve", "--listen", "127.0.0.1:0", "--memory", "--config", join(import.meta.dirname, config), ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(child, "exit");
  process.on("exit", () => child.kill());
  // The test runner sends this to a file that runs out of time.
  process.on("SIGTERM", () => process.exit(1));
  const port = await readPort(child.stdout);
  const origin = `http://127.0.0.1:${port}`;
  const connections = [];

  return {
    port,
    origin,
    kill: () => child.kill("SIGKILL"),

    async stop() {
      for (const connection of connections) connection.close();
      child.kill();
      assert.deepEqual(await exit, [0, null], "the broker did not stop cleanly");
    },

    /** Calls the JSON API of an open broker. Without a body, it gets. */
    async api(path, body, method = "POST") {
      const change = body && { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
      const response = await fetch(`${origin}/api/${path}`, change);
      const text = await response.text();
      assert.ok(response.ok, `${path}: ${text}`);
      return JSON.parse(text);
    },

    /** Opens an AMQP connection, which lasts until the broker stops. */
    async connect(clientId) {
      const connection = rhea.create_container({ id: clientId }).connect({ host: "127.0.0.1", port, reconnect: false });
      connection.on("disconnected", () => {}).on("connection_error", () => {});
      connections.push(connection);
      await once(connection, "connection_open");
      return connection;
    },
  };
}

async function readPort(stdout) {
  let port;
  for await (const line of createInterface(stdout)) {
    if (line === "busbar is ready") return Number(port);
    port ??= line.match(/^listening on amqp:.*:(\d+)$/)?.[1];
  }
  throw new Error("the broker ended before it was ready");
}

/** Sends messages over AMQP, and waits until the broker has them. */
export async function send(connection, address, messages) {
  const sender = connection.open_sender(address);
  const outcomes = on(sender, "accepted");
  for (const message of messages) {
    if (!sender.sendable()) await once(sender, "sendable");
    sender.send(message);
  }
  for (let i = 0; i < messages.length; i++) await outcomes.next();
  sender.close();
}

/** Rejects the first messages of a queue or subscription, which makes them dead letters. */
export async function reject(connection, address, count, reason, description) {
  const receiver = connection.open_receiver({ source: address, autoaccept: false, credit_window: 0 });
  const arrivals = on(receiver, "message");
  receiver.add_credit(count);
  for (let i = 0; i < count; i++) {
    const [{ delivery }] = (await arrivals.next()).value;
    delivery.reject({ condition: reason, description });
  }
  receiver.close();
  await once(receiver, "receiver_close");
}
