// Makes the calls that `testbed/stock_clients.py` asks for, with Node.js's clients as they come.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";

async function withFetch(url, options, body, chunked) {
  if (body.length > 0) options.body = chunked ? new Blob([body]).stream() : body;
  const response = await fetch(url, { ...options, duplex: "half" });
  return [response.status, Buffer.from(await response.arrayBuffer())];
}

// fetch cannot send Expect.
async function withExpect(url, options, body) {
  const headers = { ...options.headers, Expect: "100-continue", "Content-Length": body.length };
  const request = (url.startsWith("https:") ? https : http).request(url, { ...options, headers });
  request.on("continue", () => request.end(body));
  const [response] = await once(request, "response");
  return [response.statusCode, await buffer(response)];
}

for await (const line of createInterface({ input: process.stdin })) {
  const [method, url, key, sending] = line.split(" ");
  const options = { method, headers: { Authorization: `Bearer ${key}` } };
  const body = readFileSync("request");
  const [status, answer] = await (sending === "expect"
    ? withExpect(url, options, body)
    : withFetch(url, options, body, sending === "chunked"));
  writeFileSync("answer", answer);
  console.log(status);
}
