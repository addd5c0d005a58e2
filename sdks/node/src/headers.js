"use strict";

const { VerificationError } = require("./errors.js");

const ID = "X-Webhook-Id";
const TIMESTAMP = "X-Webhook-Timestamp";
const SIGNATURE = "X-Webhook-Signature";
const STANDARD_SIGNATURE = "webhook-signature";
const MAX_LENGTH = 4096;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const SECONDS = /^(?:0|[1-9][0-9]{0,11})$/;
const V1 = /^v1=[0-9a-fA-F]{64}$/;
const V1A = /v1a,([A-Za-z0-9+/]{86}==)/g;

/** @param {string} message */
const malformed = (message) => new VerificationError("malformed_header", message);

/**
 * Drops only HTTP's white space. The look-behind keeps a long run of spaces linear.
 * @param {string} text
 */
const trim = (text) => text.replace(/^[ \t]+|(?<![ \t])[ \t]+$/g, "");

/**
 * @param {(readonly [string, unknown])[]} pairs
 * @param {string} name
 */
const linesOf = (pairs, name) =>
  pairs
    .filter(([key]) => key.toLowerCase() === name.toLowerCase())
    .flatMap(([, value]) => value ?? [])
    .join(",");

/**
 * @param {(readonly [string, unknown])[]} pairs
 * @param {string} name
 */
function valueOf(pairs, name) {
  const joined = linesOf(pairs, name);
  if (joined.length > MAX_LENGTH) {
    throw malformed(`${name} is longer than ${MAX_LENGTH} characters.`);
  }
  const value = trim(joined);
  if (!value) throw malformed(`${name} is missing.`);
  return value;
}

/**
 * What the headers say, well formed but not yet trusted.
 * @param {import("./index.js").RequestHeaders} given
 */
function readClaim(given) {
  const headers = given ?? {};
  const pairs = Symbol.iterator in headers ? [...headers] : Object.entries(headers);

  const id = valueOf(pairs, ID);
  if (!UUID.test(id)) throw malformed(`${ID} is not a UUID.`);

  const parts = valueOf(pairs, SIGNATURE).split(",").map(trim);
  const times = parts.filter((part) => part.startsWith("t=")).map((part) => part.slice(2));
  if (times.length !== 1 || !SECONDS.test(times[0])) {
    throw malformed(`${SIGNATURE} needs exactly one t, in Unix seconds.`);
  }
  if (valueOf(pairs, TIMESTAMP) !== times[0]) {
    throw malformed(`${TIMESTAMP} differs from the t in ${SIGNATURE}.`);
  }

  // Other parts are skipped, so that the service can add a scheme without breaking receivers.
  const signatures = parts.filter((p) => V1.test(p)).map((p) => Buffer.from(p.slice(3), "hex"));
  if (signatures.length === 0) throw malformed(`${SIGNATURE} has no v1 of 64 hex digits.`);
  const found = linesOf(pairs, STANDARD_SIGNATURE).slice(0, MAX_LENGTH).matchAll(V1A);
  const ed25519Signatures = [...found].map((match) => Buffer.from(match[1], "base64"));
  return { id, timestamp: Number(times[0]), signatures, ed25519Signatures };
}

module.exports = { ID, TIMESTAMP, SIGNATURE, UUID, readClaim };
