"use strict";

const { createHmac, timingSafeEqual, verify: verifyEd25519 } = require("node:crypto");
const { types } = require("node:util");
const { leadingId, parseEvent, rawBytes } = require("./body.js");
const { VerificationError } = require("./errors.js");
const { ID, SIGNATURE, TIMESTAMP, readClaim } = require("./headers.js");
const { isPublic, publicKeyOf, readKeys } = require("./secrets.js");

const TOLERANCE_SECONDS = 300;

/** @type {typeof import("./index.js").verify} */
const verify = (body, headers, secrets, { now = new Date() } = {}) => {
  const clock = unixSeconds(now);
  const keys = readKeys(secrets, now);
  const received = rawBytes(body);
  const claim = readClaim(headers);
  const { id, timestamp, envelope } = claim;
  const bytes = envelope.length ? Buffer.concat([envelope, received, Buffer.from("}")]) : received;

  if (!keys.some((key) => isSignedBy(key, claim, bytes))) {
    throw new VerificationError(
      "signature_mismatch",
      "No signature matches. Use this endpoint's whole, unexpired secret, " +
        "and the body exactly as it was received.",
    );
  }

  // Checked after the signature, so that this error means a replay or a wrong clock, never noise.
  const age = clock - timestamp;
  if (Math.abs(age) > TOLERANCE_SECONDS) {
    throw new VerificationError(
      "timestamp_out_of_range",
      `The timestamp is ${Math.abs(age)} s in the ${age > 0 ? "past" : "future"}, ` +
        `and the limit is ${TOLERANCE_SECONDS} s. Check this machine's clock.`,
    );
  }

  if (leadingId(bytes) !== id) {
    throw new VerificationError(
      "id_mismatch",
      `${ID} is not the id that the signed body starts with.`,
    );
  }
  return parseEvent(bytes);
};

/** @type {typeof import("./index.js").sign} */
const sign = (body, secrets, { now = new Date() } = {}) => {
  const keys = readKeys(secrets);
  if (keys.some(isPublic)) {
    throw new VerificationError(
      "invalid_secret",
      "A public key cannot sign. Test your handler with a secret.",
    );
  }
  const bytes = rawBytes(body);
  const id = leadingId(bytes);
  if (!id) {
    throw new VerificationError(
      "malformed_body",
      'The body must start with {"id":"<uuid>", without spaces. Put id first.',
    );
  }
  const timestamp = unixSeconds(now);
  const signatures = keys.map((key) => `v1=${digest(key, timestamp, bytes).toString("hex")}`);
  return {
    [ID]: id,
    [TIMESTAMP]: String(timestamp),
    [SIGNATURE]: [`t=${timestamp}`, ...signatures].join(","),
  };
};

/**
 * @param {string} key
 * @param {ReturnType<typeof readClaim>} claim
 * @param {Buffer} bytes
 */
function isSignedBy(key, { id, timestamp, signatures, ed25519Signatures }, bytes) {
  if (isPublic(key)) {
    const signed = Buffer.concat([Buffer.from(`${id}.${timestamp}.`), bytes]);
    return ed25519Signatures.some((sent) => verifyEd25519(null, signed, publicKeyOf(key), sent));
  }
  const expected = digest(key, timestamp, bytes);
  return signatures.some((sent) => timingSafeEqual(expected, sent));
}

/**
 * @param {string} key
 * @param {number} timestamp
 * @param {Buffer} bytes
 */
function digest(key, timestamp, bytes) {
  return createHmac("sha256", key).update(`t=${timestamp}.`).update(bytes).digest();
}

/** @param {Date} now */
function unixSeconds(now) {
  // An invalid Date is NaN, which no comparison would find too old.
  if (!types.isDate(now) || Number.isNaN(now.getTime())) {
    throw new TypeError("now must be a valid Date.");
  }
  return Math.floor(now.getTime() / 1000);
}

module.exports = { sign, verify };
