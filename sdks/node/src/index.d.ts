/** The request's bytes, exactly as received. */
export type RawBody = Uint8Array | ArrayBuffer | string;

/** Node's `req.headers`, a fetch `Headers`, or a plain object. Names may be in any case. */
export type RequestHeaders =
  | Readonly<Record<string, string | readonly string[] | undefined>>
  | Iterable<readonly [string, string]>;

/**
 * A whole `whsec_…` secret or `whpk_…` public key. With `expiresAt`, it verifies nothing from that
 * moment on.
 */
export type Secret = string | { value: string; expiresAt?: Date | null };

export interface Options {
  /** Replaces the clock, for tests. */
  now?: Date;
}

/**
 * A CloudEvents 1.0 event. An integer too large for a `number` arrives as a string of its digits.
 */
export interface WebhookEvent<Data = Record<string, unknown>> {
  /** The same on every retry and redelivery: deduplicate by it. */
  id: string;
  specversion: string;
  source: string;
  type: string;
  time: string;
  datacontenttype: string;
  version: number;
  data: Data;
  /** Whose event it is. Only an endpoint with `children` gets it. */
  merchantid?: string;
  subject?: string;
  /** True on pings and samples. Answer 2xx and do not act. */
  test?: boolean;
}

/** The `data` of `payment.captured` and `payment.failed`, version 1. */
export interface PaymentData {
  payment_id: string;
  /** In minor units. */
  amount: number;
  currency: string;
  order_id?: string;
  metadata?: Record<string, unknown>;
  failure_code?: string;
  failure_message?: string;
}

export type ErrorCode =
  | "invalid_secret"
  | "body_not_raw"
  | "malformed_header"
  | "signature_mismatch"
  | "timestamp_out_of_range"
  | "id_mismatch"
  | "malformed_body";

/** Do not act on the request. The message quotes no secret and no request text. */
export class VerificationError extends Error {
  constructor(code: ErrorCode, message: string);
  readonly code: ErrorCode;
}

/**
 * Returns the event in an authentic, fresh delivery. `Data` is not checked at run time.
 * @throws {VerificationError}
 */
export function verify<Data = Record<string, unknown>>(
  body: RawBody,
  headers: RequestHeaders,
  secrets: Secret | readonly Secret[],
  options?: Options,
): WebhookEvent<Data>;

/**
 * Returns the headers that make `body` verify, for testing a handler. Expiry is ignored.
 * @throws {VerificationError}
 */
export function sign(
  body: RawBody,
  secrets: Secret | readonly Secret[],
  options?: Options,
): Record<"X-Webhook-Id" | "X-Webhook-Timestamp" | "X-Webhook-Signature", string>;
