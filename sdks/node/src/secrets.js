"use strict";

const { createPublicKey } = require("node:crypto");
const { types } = require("node:util");
const { VerificationError } = require("./errors.js");

/** @import { Secret } from "./index.js" */

const PUBLIC_PREFIX = "whpk_";
const PUBLIC_KEY = /^whpk_[A-Za-z0-9+/]{43}=$/;

/**
 * Anyone can know a public key, so it must never be taken for the key of an HMAC.
 * @param {string} key
 */
const isPublic = (key) => key.startsWith(PUBLIC_PREFIX);

/** @param {string} key */
function publicKeyOf(key) {
  const x = Buffer.from(key.slice(PUBLIC_PREFIX.length), "base64").toString("base64url");
  return createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
}

/** @param {string} message */
const invalid = (message) => new VerificationError("invalid_secret", message);

/** @param {Secret} secret */
function readSecret(secret) {
  const { value, expiresAt } = typeof secret === "string" ? { value: secret } : (secret ?? {});
  if (typeof value !== "string" || !value.trim()) {
    throw invalid("A secret is empty or not a string. Is its variable set?");
  }
  if (value.includes(",")) {
    throw invalid("A secret contains a comma. Pass several secrets as an array.");
  }
  if (isPublic(value.trim()) && !PUBLIC_KEY.test(value.trim())) {
    throw invalid("A public key is not whole. Copy the endpoint's public_key.");
  }
  if (expiresAt != null && (!types.isDate(expiresAt) || Number.isNaN(expiresAt.getTime()))) {
    throw invalid("A secret's expiresAt must be a valid Date.");
  }
  return { key: value.trim(), expiry: expiresAt?.getTime() ?? Infinity };
}

/**
 * The secrets that have not expired by `now`, or all of them without it.
 * @param {Secret | readonly Secret[]} secrets
 * @param {Date} [now]
 */
function readKeys(secrets, now) {
  const all = [secrets].flat().map(readSecret);
  if (all.length === 0) throw invalid("The list of secrets is empty.");
  const live = all.filter(({ expiry }) => !now || now.getTime() < expiry);
  if (live.length === 0) {
    throw invalid("Every secret has expired. Add the endpoint's current secret.");
  }
  return live.map(({ key }) => key);
}

module.exports = { isPublic, publicKeyOf, readKeys };
