"use strict";

const { types } = require("node:util");
const { VerificationError } = require("./errors.js");
const { UUID } = require("./headers.js");

// Strings are matched too, so that digits inside them are never taken for numbers.
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** @param {import("./index.js").RawBody} body */
function rawBytes(body) {
  let bytes;
  if (typeof body === "string") bytes = Buffer.from(body);
  else if (types.isUint8Array(body)) bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  else if (types.isArrayBuffer(body)) bytes = Buffer.from(body);
  else {
    throw new VerificationError(
      "body_not_raw",
      "The body was already parsed, or not yet read. Pass the raw bytes: in Express, put " +
        'express.raw({ type: "*/*" }) on this route, ahead of any express.json().',
    );
  }
  if (bytes.length === 0) {
    throw new VerificationError(
      "body_not_raw",
      "The body is empty. Has a framework already read or parsed it?",
    );
  }
  return bytes;
}

/**
 * The id that every event starts with, read without a JSON parser.
 * @param {Buffer} bytes
 */
function leadingId(bytes) {
  const id = /^\{"id":"(.{36})"/.exec(bytes.toString("latin1", 0, 44))?.[1];
  return id && UUID.test(id) ? id : undefined;
}

/**
 * JSON.parse would round 7615917337495251231 to a neighbour, and so name another record.
 * @param {string} token
 */
const quoteIfUnsafe = (token) =>
  /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;

/** @param {Buffer} bytes */
function parseEvent(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    const event = JSON.parse(text);
    return /\d{16}/.test(text) ? JSON.parse(text.replace(STRING_OR_NUMBER, quoteIfUnsafe)) : event;
  } catch {
    throw new VerificationError("malformed_body", "The body is signed, but is not JSON in UTF-8.");
  }
}

module.exports = { leadingId, parseEvent, rawBytes };
