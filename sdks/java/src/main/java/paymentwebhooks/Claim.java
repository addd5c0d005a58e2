package paymentwebhooks;

import static java.util.stream.Collectors.joining;
import static paymentwebhooks.VerificationException.Code.MALFORMED_HEADER;

import java.util.Arrays;
import java.util.Base64;
import java.util.Collection;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What the headers say, well formed but not yet trusted. */
record Claim(String id, long timestamp, List<byte[]> signatures, List<byte[]> ed25519Signatures) {
  static final String ID = "X-Webhook-Id";
  static final String TIMESTAMP = "X-Webhook-Timestamp";
  static final String SIGNATURE = "X-Webhook-Signature";
  static final Pattern UUID =
      Pattern.compile("\\p{XDigit}{8}(?:-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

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

    List<String> parts =
        Arrays.stream(value(headers, SIGNATURE).split(",")).map(Claim::trim).toList();
    List<String> times =
        parts.stream().filter(p -> p.startsWith("t=")).map(p -> p.substring(2)).toList();
    if (times.size() != 1 || !SECONDS.matcher(times.get(0)).matches()) {
      throw malformed(SIGNATURE + " needs exactly one t, in Unix seconds.");
    }
    if (!value(headers, TIMESTAMP).equals(times.get(0))) {
      throw malformed(TIMESTAMP + " differs from the t in " + SIGNATURE + ".");
    }

    // Other parts are skipped, so that the service can add a scheme without breaking receivers.
    List<byte[]> signatures =
        parts.stream()
            .filter(V1.asMatchPredicate())
            .map(part -> HexFormat.of().parseHex(part.substring(3)))
            .toList();
    if (signatures.isEmpty()) {
      throw malformed(SIGNATURE + " has no v1 of 64 hex digits.");
    }
    return new Claim(id, Long.parseLong(times.get(0)), signatures, readEd25519(headers));
  }

  private static List<byte[]> readEd25519(Map<String, ?> headers) {
    String value = joined(headers, "webhook-signature");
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
