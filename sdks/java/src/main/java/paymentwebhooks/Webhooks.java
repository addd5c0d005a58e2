package paymentwebhooks;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static paymentwebhooks.VerificationException.Code.BODY_NOT_RAW;
import static paymentwebhooks.VerificationException.Code.ID_MISMATCH;
import static paymentwebhooks.VerificationException.Code.INVALID_SECRET;
import static paymentwebhooks.VerificationException.Code.MALFORMED_BODY;
import static paymentwebhooks.VerificationException.Code.SIGNATURE_MISMATCH;
import static paymentwebhooks.VerificationException.Code.TIMESTAMP_OUT_OF_RANGE;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Instant;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Verifies Payment Webhooks deliveries with the JDK alone. Safe to call from any thread. */
public final class Webhooks {
  private static final long TOLERANCE_SECONDS = 300;
  private static final String ALGORITHM = "HmacSHA256";
  private static final Pattern LEADING_ID = Pattern.compile("\\{\"id\":\"(" + Claim.UUID + ")\"");
  private static final int LEADING_ID_BYTES = 44;

  private Webhooks() {}

  /**
   * Returns the event in an authentic, fresh delivery.
   *
   * @param body the request's bytes, exactly as received
   * @param headers names in any case, each with a string or a collection of strings
   * @param secrets the endpoint's secret, and during a rotation the previous one
   * @throws VerificationException if the request must not be acted on
   */
  public static VerifiedEvent verify(byte[] body, Map<String, ?> headers, Secret... secrets)
      throws VerificationException {
    return verifyAt(Instant.now(), body, headers, secrets);
  }

  /** Does what {@link #verify} does with the clock replaced, for tests. */
  public static VerifiedEvent verifyAt(
      Instant now, byte[] body, Map<String, ?> headers, Secret... secrets)
      throws VerificationException {
    List<Secret> live = Secret.unexpired(secrets, now);
    byte[] received = rawBytes(body);
    Claim claim = Claim.read(headers);
    byte[] bytes = claim.eventIn(received);

    if (live.stream().noneMatch(secret -> isSignedBy(secret, claim, bytes))) {
      throw new VerificationException(
          SIGNATURE_MISMATCH,
          "No signature matches. Use this endpoint's whole, unexpired secret, "
              + "and the body exactly as it was received.");
    }

    // Checked after the signature, so that this error means a replay or a wrong clock, never noise.
    long age = now.getEpochSecond() - claim.timestamp();
    if (Math.abs(age) > TOLERANCE_SECONDS) {
      throw new VerificationException(
          TIMESTAMP_OUT_OF_RANGE,
          "The timestamp is %s s in the %s, and the limit is %s s. Check this machine's clock."
              .formatted(Math.abs(age), age > 0 ? "past" : "future", TOLERANCE_SECONDS));
    }

    if (!claim.id().equals(leadingId(bytes))) {
      throw new VerificationException(
          ID_MISMATCH, Claim.ID + " is not the id that the signed body starts with.");
    }
    return new VerifiedEvent(claim.id(), bytes);
  }

  /** Returns the headers that make a body verify, for testing a handler. Expiry is ignored. */
  public static Map<String, String> sign(byte[] body, Secret... secrets)
      throws VerificationException {
    return signAt(Instant.now(), body, secrets);
  }

  /** Does what {@link #sign} does with the clock replaced. */
  public static Map<String, String> signAt(Instant now, byte[] body, Secret... secrets)
      throws VerificationException {
    Secret.check(secrets);
    if (Arrays.stream(secrets).anyMatch(Secret::isPublic)) {
      throw new VerificationException(
          INVALID_SECRET, "A public key cannot sign. Test your handler with a secret.");
    }
    String id = leadingId(rawBytes(body));
    if (id == null) {
      throw new VerificationException(
          MALFORMED_BODY, "The body must start with {\"id\":\"<uuid>\", without spaces.");
    }
    long timestamp = now.getEpochSecond();
    StringBuilder signature = new StringBuilder("t=" + timestamp);
    for (Secret secret : secrets) {
      signature.append(",v1=").append(HexFormat.of().formatHex(digest(secret, timestamp, body)));
    }
    return Map.of(
        Claim.ID, id,
        Claim.TIMESTAMP, Long.toString(timestamp),
        Claim.SIGNATURE, signature.toString());
  }

  /** Copies, so that a server that reuses its buffer cannot change what was verified. */
  private static byte[] rawBytes(byte[] body) throws VerificationException {
    if (body == null || body.length == 0) {
      throw new VerificationException(
          BODY_NOT_RAW, "The body is empty. Has a framework already read or parsed it?");
    }
    return body.clone();
  }

  private static String leadingId(byte[] body) {
    String start = new String(body, 0, Math.min(body.length, LEADING_ID_BYTES), ISO_8859_1);
    Matcher matcher = LEADING_ID.matcher(start);
    return matcher.matches() ? matcher.group(1) : null;
  }

  private static boolean isSignedBy(Secret secret, Claim claim, byte[] body) {
    if (secret.isPublic()) {
      return Ed25519.signedAny(secret.base64PublicKey(), claim, body);
    }
    byte[] expected = digest(secret, claim.timestamp(), body);
    return claim.signatures().stream().anyMatch(sent -> MessageDigest.isEqual(expected, sent));
  }

  private static byte[] digest(Secret secret, long timestamp, byte[] body) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(new SecretKeySpec(secret.key(), ALGORITHM));
      mac.update(("t=" + timestamp + ".").getBytes(ISO_8859_1));
      return mac.doFinal(body);
    } catch (GeneralSecurityException error) {
      throw new IllegalStateException("This Java runtime cannot compute " + ALGORITHM, error);
    }
  }
}
