import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { sign } from "payment-webhooks-sdk";

const RECEIVER = fileURLToPath(new URL("../example/receiver.mjs", import.meta.url));
const [NEW, OLD] = ["whsec_bmV3", "whsec_b2xk"];

async function start(t, secrets = `${NEW}, ${OLD},`) {
  const env = { ...process.env, PORT: "0", BIND_ADDRESS: "", WEBHOOK_SECRETS: secrets };
  env.RECEIVER_FOLDER = await mkdtemp(join(tmpdir(), "receiver-"));
  const child = spawn(process.execPath, [RECEIVER], { env });
  t.after(() => child.kill());
  t.after(() => rm(env.RECEIVER_FOLDER, { recursive: true }));
  const exit = once(child, "exit");
  const output = text(child.stdout);
  const [greeting] = await once(createInterface(child.stderr), "line");
  return {
    greeting,
    exit,
    async post(event, secret = NEW) {
      const body = JSON.stringify(event);
      const url = `http://127.0.0.1:${greeting.split(" ").at(-1)}/webhooks`;
      return (await fetch(url, { method: "POST", body, headers: sign(body, secret) })).status;
    },
    stop() {
      child.kill();
      return output;
    },
  };
}

const event = (fields) => ({ id: randomUUID(), type: "payment.captured", ...fields });

test("concurrent and later duplicates have one effect", async (t) => {
  const receiver = await start(t);
  const captured = event();
  const statuses = await Promise.all(Array.from({ length: 8 }, () => receiver.post(captured)));
  assert.deepEqual([...statuses, await receiver.post(captured)], Array(9).fill(204));
  assert.equal(await receiver.stop(), `handled ${captured.id} payment.captured\n`);
});

test("only real events of known types under a listed secret are acted on", async (t) => {
  const receiver = await start(t);
  const failed = event({ type: "payment.failed" });
  assert.match(receiver.greeting, /^listening on 127\.0\.0\.1 port /);
  assert.equal(await receiver.post(event({ test: true })), 204);
  assert.equal(await receiver.post(event({ type: "refund.created" })), 204);
  assert.equal(await receiver.post(failed, "whsec_b3RoZXI="), 400);
  assert.equal(await receiver.post(failed, OLD), 204);
  assert.equal(await receiver.stop(), `handled ${failed.id} payment.failed\n`);
});

test("it does not start without a secret", async (t) => {
  const receiver = await start(t, "");
  assert.match(receiver.greeting, /WEBHOOK_SECRETS/);
  assert.deepEqual(await receiver.exit, [1, null]);
});
