package paymentwebhooks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static paymentwebhooks.VerificationException.Code.INVALID_SECRET;

import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** One of an endpoint's signing secrets. It has no getter, so that it stays out of logs. */
public final class Secret {
  private static final String PUBLIC_PREFIX = "whpk_";
  private static final Pattern PUBLIC_KEY = Pattern.compile(PUBLIC_PREFIX + "[A-Za-z0-9+/]{43}=");

  private final String value;
  private final Instant expiresAt;

  private Secret(String value, Instant expiresAt) {
    this.value = value == null ? "" : value.strip();
    this.expiresAt = expiresAt == null ? Instant.MAX : expiresAt;
  }

  /** Returns a secret that never expires: a whole whsec_ secret, or a whpk_ public key. */
  public static Secret of(String value) {
    return new Secret(value, null);
  }

  /** Returns a secret that verifies nothing from {@code expiresAt} on. Null means never. */
  public static Secret of(String value, Instant expiresAt) {
    return new Secret(value, expiresAt);
  }

  byte[] key() {
    return value.getBytes(UTF_8);
  }

  /** Anyone can know a public key, so it must never be taken for the key of an HMAC. */
  boolean isPublic() {
    return value.startsWith(PUBLIC_PREFIX);
  }

  String base64PublicKey() {
    return value.substring(PUBLIC_PREFIX.length());
  }

  static void check(Secret[] secrets) throws VerificationException {
    if (secrets == null || secrets.length == 0) {
      throw new VerificationException(INVALID_SECRET, "The list of secrets is empty.");
    }
    for (Secret secret : secrets) {
      if (secret == null || secret.value.isEmpty()) {
        throw new VerificationException(INVALID_SECRET, "A secret is empty. Is its variable set?");
      }
      if (secret.value.contains(",")) {
        throw new VerificationException(
            INVALID_SECRET, "A secret contains a comma. Pass each one separately.");
      }
      if (secret.isPublic() && !PUBLIC_KEY.matcher(secret.value).matches()) {
        throw new VerificationException(
            INVALID_SECRET, "A public key is not whole. Copy the endpoint's public_key.");
      }
    }
  }

  static List<Secret> unexpired(Secret[] secrets, Instant now) throws VerificationException {
    check(secrets);
    List<Secret> live = Arrays.stream(secrets).filter(one -> now.isBefore(one.expiresAt)).toList();
    if (live.isEmpty()) {
      throw new VerificationException(
          INVALID_SECRET, "Every secret has expired. Add the endpoint's current secret.");
    }
    return live;
  }
}
