package paymentwebhooks;

import static java.util.stream.Collectors.joining;
import static paymentwebhooks.VerificationException.Code.MALFORMED_HEADER;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What the headers say, well formed but not yet trusted. */
record Claim(
    String id,
    long timestamp,
    List<byte[]> signatures,
    List<byte[]> ed25519Signatures,
    byte[] envelope) {
  static final String ID = "X-Webhook-Id";
  static final String TIMESTAMP = "X-Webhook-Timestamp";
  static final String SIGNATURE = "X-Webhook-Signature";
  static final Pattern UUID =
      Pattern.compile("\\p{XDigit}{8}(?:-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

  // Sent beside a body that is the event's data alone: the bytes that come before the data in the
  // whole event, in base64, and the signatures of that whole event.
  private static final String ENVELOPE = "X-Webhook-Envelope";
  private static final String ENVELOPE_SIGNATURE = "X-Webhook-Envelope-Signature";

  private static final int MAX_LENGTH = 4096;
  private static final Pattern SECONDS = Pattern.compile("0|[1-9][0-9]{0,11}");
  private static final Pattern V1 = Pattern.compile("v1=\\p{XDigit}{64}");
  private static final Pattern V1A = Pattern.compile("v1a,([A-Za-z0-9+/]{86}==)");
  // Only HTTP's white space. The look-behind keeps a long run of spaces linear.
  private static final Pattern PADDING = Pattern.compile("\\A[ \t]+|(?<![ \t])[ \t]++\\z");

  static Claim read(Map<String, ?> headers) throws VerificationException {
    String id = value(headers, ID);
    if (!UUID.matcher(id).matches()) {
      throw malformed(ID + " is not a UUID.");
    }

    boolean dataAlone = !joined(headers, ENVELOPE).isEmpty();
    final byte[] envelope = dataAlone ? readEnvelope(headers) : new byte[0];
    String name = dataAlone ? ENVELOPE_SIGNATURE : SIGNATURE;

    List<String> parts = Arrays.stream(value(headers, name).split(",")).map(Claim::trim).toList();
    List<String> times =
        parts.stream().filter(p -> p.startsWith("t=")).map(p -> p.substring(2)).toList();
    if (times.size() != 1 || !SECONDS.matcher(times.get(0)).matches()) {
      throw malformed(name + " needs exactly one t, in Unix seconds.");
    }
    if (!value(headers, TIMESTAMP).equals(times.get(0))) {
      throw malformed(TIMESTAMP + " differs from the t in " + name + ".");
    }

    // Other parts are skipped, so that the service can add a scheme without breaking receivers.
    List<byte[]> signatures =
        parts.stream()
            .filter(V1.asMatchPredicate())
            .map(part -> HexFormat.of().parseHex(part.substring(3)))
            .toList();
    if (signatures.isEmpty()) {
      throw malformed(name + " has no v1 of 64 hex digits.");
    }
    List<byte[]> ed25519 = readEd25519(joined(headers, dataAlone ? name : "webhook-signature"));
    return new Claim(id, Long.parseLong(times.get(0)), signatures, ed25519, envelope);
  }

  /** Returns the whole event, which is what the signatures are of. */
  byte[] eventIn(byte[] body) {
    if (envelope.length == 0) {
      return body;
    }
    ByteBuffer event = ByteBuffer.allocate(envelope.length + body.length + 1);
    return event.put(envelope).put(body).put((byte) '}').array();
  }

  private static byte[] readEnvelope(Map<String, ?> headers) throws VerificationException {
    try {
      return Base64.getDecoder().decode(value(headers, ENVELOPE));
    } catch (IllegalArgumentException error) {
      throw malformed(ENVELOPE + " is not base64.");
    }
  }

  private static List<byte[]> readEd25519(String value) {
    return V1A.matcher(value.substring(0, Math.min(value.length(), MAX_LENGTH)))
        .results()
        .map(match -> Base64.getDecoder().decode(match.group(1)))
        .toList();
  }

  private static String joined(Map<String, ?> headers, String name) {
    return Stream.ofNullable(headers)
        .flatMap(map -> map.entrySet().stream())
        .filter(header -> name.equalsIgnoreCase(header.getKey()))
        .flatMap(header -> lines(header.getValue()))
        .collect(joining(","));
  }

  private static String value(Map<String, ?> headers, String name) throws VerificationException {
    String joined = joined(headers, name);
    if (joined.length() > MAX_LENGTH) {
      throw malformed(name + " is longer than " + MAX_LENGTH + " characters.");
    }
    String value = trim(joined);
    if (value.isEmpty()) {
      throw malformed(name + " is missing.");
    }
    return value;
  }

  private static Stream<String> lines(Object value) {
    Stream<?> lines = value instanceof Collection<?> all ? all.stream() : Stream.ofNullable(value);
    return lines.map(String::valueOf);
  }

  private static String trim(String text) {
    return PADDING.matcher(text).replaceAll("");
  }

  private static VerificationException malformed(String message) {
    return new VerificationException(MALFORMED_HEADER, message);
  }
}
