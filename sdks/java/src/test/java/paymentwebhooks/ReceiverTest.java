package paymentwebhooks;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReceiverTest {
  private static final String NEW = "whsec_bmV3";
  private static final String OLD = "whsec_b2xk";
  private static final String ID = "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f";
  private static final String CAPTURED = "\"type\":\"payment.captured\"";

  private final HttpClient client =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private Process process;
  private URI url;

  @BeforeEach
  void start(@TempDir Path folder) throws Exception {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String classpath = "target/classes" + File.pathSeparator + "target/example/gson.jar";
    var builder = new ProcessBuilder(java, "-cp", classpath, "example/Receiver.java");
    builder
        .environment()
        .putAll(Map.of("PORT", "0", "BIND_ADDRESS", "", "WEBHOOK_SECRETS", NEW + ", " + OLD + ","));
    builder.environment().put("RECEIVER_FOLDER", folder.toString());
    process = builder.start();

    // The JVM may first announce options that it picked up from the environment.
    String greeting =
        process.errorReader().lines().filter(l -> !l.contains("Picked up")).findFirst().orElse("");
    assertTrue(greeting.startsWith("listening on 127.0.0.1 port "), greeting);
    url = URI.create("http://127.0.0.1:" + greeting.split(" ")[4] + "/webhooks");
  }

  @AfterEach
  void stop() {
    // Process.destroy would also close the output that is still to be read.
    process.toHandle().destroy();
  }

  private List<String> printed() {
    stop();
    return process.inputReader().lines().toList();
  }

  private CompletableFuture<Integer> post(String fields, String secret) throws Exception {
    byte[] body = ("{\"id\":\"" + ID + "\"," + fields + "}").getBytes(UTF_8);
    var request = HttpRequest.newBuilder(url).POST(HttpRequest.BodyPublishers.ofByteArray(body));
    Webhooks.sign(body, Secret.of(secret)).forEach(request::header);
    return client
        .sendAsync(request.build(), HttpResponse.BodyHandlers.discarding())
        .thenApply(HttpResponse::statusCode);
  }

  @Test
  void concurrentAndLaterDuplicatesHaveOneEffect() throws Exception {
    List<CompletableFuture<Integer>> answers = new ArrayList<>();
    for (int copy = 0; copy < 8; copy++) {
      answers.add(post(CAPTURED, NEW));
    }
    answers.forEach(answer -> assertEquals(204, answer.join()));
    assertEquals(204, post(CAPTURED, NEW).join());
    assertEquals(List.of("handled " + ID + " payment.captured"), printed());
  }

  @Test
  void onlyRealEventsOfKnownTypesUnderListedSecretsAreActedOn() throws Exception {
    assertEquals(204, post(CAPTURED + ",\"test\":true", NEW).join());
    assertEquals(204, post("\"type\":\"refund.created\"", NEW).join());
    assertEquals(400, post(CAPTURED, "whsec_b3RoZXI=").join());
    assertEquals(204, post("\"type\":\"payment.failed\"", OLD).join());
    assertEquals(List.of("handled " + ID + " payment.failed"), printed());
  }
}
