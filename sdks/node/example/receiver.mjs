// An Express receiver that acts on each event once.
//
//     WEBHOOK_SECRETS=whsec_… node example/receiver.mjs
//
// It keeps a file for each id in RECEIVER_FOLDER. If your effect is in a database, insert the id
// there instead, under a unique constraint and in the same transaction.

import fs from "node:fs/promises";
import { join } from "node:path";
import express from "express";
import { VerificationError, verify } from "payment-webhooks-sdk";

const HANDLED_TYPES = new Set(["payment.captured", "payment.failed"]);
const DAY_MS = 24 * 60 * 60 * 1000;
const KEEP_IDS_MS = 61 * DAY_MS; // The service sends nothing older than 60 days.

const secrets = (process.env.WEBHOOK_SECRETS ?? "").split(",").filter((secret) => secret.trim());
if (secrets.length === 0) {
  console.error("Set WEBHOOK_SECRETS to the endpoint's secret, or to several with commas between.");
  process.exit(1);
}

async function act(event) {
  console.log(`handled ${event.id} ${event.type}`);
}

const folder = process.env.RECEIVER_FOLDER || "handled-events";
const running = new Map();

// A duplicate shares the first attempt's promise: it must not answer 2xx while that can still fail.
function actOnce(event) {
  if (!running.has(event.id)) {
    const done = actIfNew(event).finally(() => running.delete(event.id));
    running.set(event.id, done);
  }
  return running.get(event.id);
}

async function actIfNew(event) {
  const file = join(folder, `${event.id}.handled`);
  try {
    await fs.access(file);
  } catch (error) {
    if (error.code !== "ENOENT") throw error;
    await act(event);
    await fs.writeFile(file, "");
  }
}

async function forgetOldIds() {
  for (const name of await fs.readdir(folder)) {
    if (!name.endsWith(".handled")) continue;
    const file = join(folder, name);
    if (Date.now() - (await fs.stat(file)).mtimeMs > KEEP_IDS_MS) await fs.rm(file);
  }
}

await fs.mkdir(folder, { recursive: true });
await forgetOldIds();
setInterval(() => forgetOldIds().catch(console.error), DAY_MS).unref();

const app = express();
app.set("env", "production"); // Keeps stack traces out of responses.

const rawBody = express.raw({ type: () => true, limit: "1mb", inflate: false });

app.post("/webhooks", rawBody, async (request, response) => {
  let event;
  try {
    event = verify(request.body, request.headers, secrets);
  } catch (error) {
    if (!(error instanceof VerificationError)) throw error;
    console.error(`refused ${error.code}: ${error.message}`);
    // Not 401, which would end the retries while you put a wrong secret right.
    return response.status(400).end();
  }
  if (!event.test && HANDLED_TYPES.has(event.type)) await actOnce(event);
  response.status(204).end();
});

const address = process.env.BIND_ADDRESS || "127.0.0.1";
const server = app.listen(Number(process.env.PORT || 8080), address, (error) => {
  if (error) throw error;
  console.error(`listening on ${address} port ${server.address().port}`);
});
