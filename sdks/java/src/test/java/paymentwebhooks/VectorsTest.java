package paymentwebhooks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import com.google.gson.annotations.SerializedName;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class VectorsTest {
  record Vectors(List<Signing> signing, List<Verifying> verifying) {}

  record Signing(
      String name, String[] secrets, String id, long timestamp, String body, String signature) {}

  record Key(String value, @SerializedName("expires_at") Long expiresAt) {
    Secret secret() {
      return Secret.of(value, expiresAt == null ? null : Instant.ofEpochSecond(expiresAt));
    }
  }

  record Verifying(
      String name,
      long now,
      List<Key> secrets,
      Map<String, String> headers,
      String body,
      String event,
      String id,
      String error) {
    VerifiedEvent verify() throws VerificationException {
      Secret[] keys = secrets.stream().map(Key::secret).toArray(Secret[]::new);
      return Webhooks.verifyAt(Instant.ofEpochSecond(now), body.getBytes(UTF_8), headers, keys);
    }
  }

  static Vectors vectors() throws IOException {
    return new Gson().fromJson(Files.readString(Path.of("../vectors.json")), Vectors.class);
  }

  static Stream<Named<Signing>> signing() throws IOException {
    return vectors().signing().stream().map(vector -> Named.of(vector.name(), vector));
  }

  static Stream<Named<Verifying>> verifying() throws IOException {
    return vectors().verifying().stream().map(vector -> Named.of(vector.name(), vector));
  }

  @ParameterizedTest
  @MethodSource("signing")
  void signingGivesTheWholeHeaderValues(Signing vector) throws Exception {
    Secret[] secrets = Stream.of(vector.secrets()).map(Secret::of).toArray(Secret[]::new);
    Instant now = Instant.ofEpochSecond(vector.timestamp());
    assertEquals(
        Map.of(
            "X-Webhook-Id", vector.id(),
            "X-Webhook-Timestamp", Long.toString(vector.timestamp()),
            "X-Webhook-Signature", vector.signature()),
        Webhooks.signAt(now, vector.body().getBytes(UTF_8), secrets),
        vector.name());
  }

  @ParameterizedTest
  @MethodSource("verifying")
  void verifyingGivesTheEventOrTheStatedError(Verifying vector) throws Exception {
    if (vector.error() == null) {
      assertEquals(vector.id(), vector.verify().id(), vector.name());
      String event = vector.event() == null ? vector.body() : vector.event();
      assertArrayEquals(event.getBytes(UTF_8), vector.verify().body(), vector.name());
    } else if (vector.error().equals("malformed_body")) {
      // These are authentic, and it is the caller's JSON parser that refuses them.
      assertArrayEquals(vector.body().getBytes(UTF_8), vector.verify().body(), vector.name());
    } else {
      var error = assertThrows(VerificationException.class, vector::verify, vector.name());
      assertEquals(vector.error(), error.code().toString(), vector.name());
    }
  }
}
