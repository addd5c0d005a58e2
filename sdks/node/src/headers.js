"use strict";

const { VerificationError } = require("./errors.js");

const ID = "X-Webhook-Id";
const TIMESTAMP = "X-Webhook-Timestamp";
const SIGNATURE = "X-Webhook-Signature";
const STANDARD_SIGNATURE = "webhook-signature";
// Sent beside a body that is the event's data alone: the bytes that come before the data in the
// whole event, in base64, and the signatures of that whole event.
const ENVELOPE = "X-Webhook-Envelope";
const ENVELOPE_SIGNATURE = "X-Webhook-Envelope-Signature";
const MAX_LENGTH = 4096;
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;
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

  const encoded = linesOf(pairs, ENVELOPE) && valueOf(pairs, ENVELOPE);
  if (!BASE64.test(encoded)) throw malformed(`${ENVELOPE} is not base64.`);
  const name = encoded ? ENVELOPE_SIGNATURE : SIGNATURE;
  const standardName = encoded ? ENVELOPE_SIGNATURE : STANDARD_SIGNATURE;

  const parts = valueOf(pairs, name).split(",").map(trim);
  const times = parts.filter((part) => part.startsWith("t=")).map((part) => part.slice(2));
  if (times.length !== 1 || !SECONDS.test(times[0])) {
    throw malformed(`${name} needs exactly one t, in Unix seconds.`);
  }
  if (valueOf(pairs, TIMESTAMP) !== times[0]) {
    throw malformed(`${TIMESTAMP} differs from the t in ${name}.`);
  }

  // Other parts are skipped, so that the service can add a scheme without breaking receivers.
  const signatures = parts.filter((p) => V1.test(p)).map((p) => Buffer.from(p.slice(3), "hex"));
  if (signatures.length === 0) throw malformed(`${name} has no v1 of 64 hex digits.`);
  const found = linesOf(pairs, standardName).slice(0, MAX_LENGTH).matchAll(V1A);
  const ed25519Signatures = [...found].map((match) => Buffer.from(match[1], "base64"));
  const envelope = Buffer.from(encoded, "base64");
  return { id, timestamp: Number(times[0]), signatures, ed25519Signatures, envelope };
}

module.exports = { ID, TIMESTAMP, SIGNATURE, UUID, readClaim };
