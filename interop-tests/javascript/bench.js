// The benchmark's load through the Azure SDK. interop-tests/bench/sdks.go says what it must print.
//
// Usage: node bench.js CONNECTION_STRING QUEUE BATCH LEAD MILLISECONDS

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";

const [connectionString, queue] = process.argv.slice(2);
const [batch, lead, milliseconds] = process.argv.slice(4).map(Number);
const clients = [0, 1].map(() => new ServiceBusClient(connectionString, { retryOptions: { maxRetries: 0 } }));
const sender = clients[0].createSender(queue);
const receiver = clients[1].createReceiver(queue, { maxAutoLockRenewalDurationInMs: 0 });
const filler = randomBytes(496).toString("hex");
let sent = 0;
let received = 0;
let sending = true;

const hex = (n) => n.toString(16).padStart(16, "0");

function next() {
  const nanoseconds = BigInt(Math.round((performance.timeOrigin + performance.now()) * 1000)) * 1000n;
  return { body: Buffer.from(hex(++sent) + hex(nanoseconds) + filler) };
}

async function send() {
  for (const end = performance.now() + milliseconds; performance.now() < end; ) {
    if (sent - received > lead) {
      await setTimeout(1);
    } else {
      await sender.sendMessages(batch === 1 ? next() : Array.from({ length: batch }, next));
    }
  }
  sending = false;
}

async function receive() {
  while (sending || received < sent) {
    const messages = await receiver.receiveMessages(batch, { maxWaitTimeInMs: 1000 });
    process.stdout.write(messages.map((message) => `${message.body}\n`).join(""));
    await Promise.all(messages.map((message) => receiver.completeMessage(message)));
    received += messages.length;
  }
}

await sender.createMessageBatch(); // which connects
console.log("ready");
await Promise.all([send(), receive()]);
console.log(`sent ${sent}`);
await Promise.all(clients.map((client) => client.close()));
