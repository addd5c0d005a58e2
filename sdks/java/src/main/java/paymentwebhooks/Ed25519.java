package paymentwebhooks;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.security.GeneralSecurityException;
import java.security.InvalidKeyException;
import java.security.KeyFactory;
import java.security.Signature;
import java.security.SignatureException;
import java.security.spec.InvalidKeySpecException;
import java.security.spec.X509EncodedKeySpec;
import java.util.Base64;

/** Checks the v1a signatures of Standard Webhooks. */
final class Ed25519 {
  private static final String ALGORITHM = "Ed25519";
  // The JDK reads a key only in X.509's wrapping, whose twelve bytes are always these.
  private static final String WRAPPING = "MCowBQYDK2VwAyEA";

  private Ed25519() {}

  static boolean signedAny(String base64Key, Claim claim, byte[] body) {
    return claim.ed25519Signatures().stream()
        .anyMatch(sent -> matches(base64Key, claim, body, sent));
  }

  private static boolean matches(String base64Key, Claim claim, byte[] body, byte[] sent) {
    try {
      var key = new X509EncodedKeySpec(Base64.getDecoder().decode(WRAPPING + base64Key));
      Signature verifier = Signature.getInstance(ALGORITHM);
      verifier.initVerify(KeyFactory.getInstance(ALGORITHM).generatePublic(key));
      verifier.update((claim.id() + "." + claim.timestamp() + ".").getBytes(ISO_8859_1));
      verifier.update(body);
      return verifier.verify(sent);
    } catch (SignatureException | InvalidKeyException | InvalidKeySpecException notOnTheCurve) {
      return false;
    } catch (GeneralSecurityException error) {
      throw new IllegalStateException("This Java runtime cannot verify " + ALGORITHM, error);
    }
  }
}
