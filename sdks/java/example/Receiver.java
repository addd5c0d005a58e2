import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import paymentwebhooks.Secret;
import paymentwebhooks.VerificationException;
import paymentwebhooks.VerifiedEvent;
import paymentwebhooks.Webhooks;

/**
 * A receiver on the JDK's server that acts on each event once.
 *
 * <p>It keeps a file for each id in RECEIVER_FOLDER. If your effect is in a database, insert the id
 * there instead, under a unique constraint and in the same transaction.
 */
public final class Receiver {
  private static final Set<String> HANDLED_TYPES = Set.of("payment.captured", "payment.failed");
  private static final int MAX_BODY_BYTES = 1024 * 1024;
  // The service sends nothing older than 60 days.
  private static final Duration KEEP_IDS = Duration.ofDays(61);

  /** Read from the body, because the X-Webhook-Event header is not signed. */
  private record Event(String id, String type, boolean test) {}

  private final Gson gson = new Gson();
  private final Secret[] secrets;
  private final Path folder;

  private Receiver(Secret[] secrets, Path folder) {
    this.secrets = secrets;
    this.folder = folder;
  }

  private void handle(HttpExchange exchange) throws IOException {
    int status;
    try {
      status = receive(exchange);
    } catch (IOException | RuntimeException error) {
      error.printStackTrace();
      status = 500;
    }
    exchange.sendResponseHeaders(status, -1);
    exchange.close();
  }

  private int receive(HttpExchange exchange) throws IOException {
    if (!exchange.getRequestMethod().equals("POST")) {
      return 405;
    }
    VerifiedEvent verified;
    try {
      // A longer body is cut short, and so fails its signature.
      byte[] body = exchange.getRequestBody().readNBytes(MAX_BODY_BYTES);
      verified = Webhooks.verify(body, exchange.getRequestHeaders(), secrets);
    } catch (VerificationException error) {
      System.err.println("refused " + error.code() + ": " + error.getMessage());
      // Not 401, which would end the retries while you put a wrong secret right.
      return 400;
    }
    Event event = gson.fromJson(new String(verified.body(), UTF_8), Event.class);
    if (!event.test() && event.type() != null && HANDLED_TYPES.contains(event.type())) {
      actOnce(event);
    }
    return 204;
  }

  /** Holds the lock while acting: a duplicate must not get 2xx while the first can still fail. */
  private synchronized void actOnce(Event event) throws IOException {
    Path file = folder.resolve(event.id() + ".handled");
    if (!Files.exists(file)) {
      act(event);
      Files.createFile(file);
    }
  }

  private void forgetOldIds() {
    Instant oldest = Instant.now().minus(KEEP_IDS);
    try (var files = Files.newDirectoryStream(folder, "*.handled")) {
      for (Path file : files) {
        if (Files.getLastModifiedTime(file).toInstant().isBefore(oldest)) {
          Files.delete(file);
        }
      }
    } catch (IOException error) {
      error.printStackTrace();
    }
  }

  private void act(Event event) {
    System.out.println("handled " + event.id() + " " + event.type());
  }

  private static String setting(String name, String fallback) {
    String value = System.getenv(name);
    return value == null || value.isEmpty() ? fallback : value;
  }

  /** Serves POST /webhooks until it is stopped. */
  public static void main(String[] arguments) throws IOException {
    Secret[] secrets =
        Arrays.stream(setting("WEBHOOK_SECRETS", "").split(","))
            .filter(value -> !value.isBlank())
            .map(Secret::of)
            .toArray(Secret[]::new);
    if (secrets.length == 0) {
      System.err.println(
          "Set WEBHOOK_SECRETS to the endpoint's secret, or to several with commas between.");
      System.exit(1);
    }

    Path folder = Files.createDirectories(Path.of(setting("RECEIVER_FOLDER", "handled-events")));
    Receiver receiver = new Receiver(secrets, folder);

    String address = setting("BIND_ADDRESS", "127.0.0.1");
    int port = Integer.parseInt(setting("PORT", "8080"));
    HttpServer server = HttpServer.create(new InetSocketAddress(address, port), 0);
    server.createContext("/webhooks", receiver::handle);
    server.setExecutor(Executors.newFixedThreadPool(16));
    server.start();
    Executors.newSingleThreadScheduledExecutor()
        .scheduleAtFixedRate(receiver::forgetOldIds, 0, 1, TimeUnit.DAYS);
    System.err.println("listening on " + address + " port " + server.getAddress().getPort());
  }
}
