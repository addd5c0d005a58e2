import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;

/** Makes the calls that `testbed/stock_clients.py` asks for, with Java's HttpClient as it comes. */
public class Client {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var calls = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = calls.readLine()) != null; ) {
            var call = line.split(" ");
            String method = call[0], url = call[1], key = call[2], sending = call[3];
            var body = Files.readAllBytes(Path.of("request"));
            var publisher = body.length == 0 ? BodyPublishers.noBody()
                : sending.equals("chunked") ? BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(body))
                : BodyPublishers.ofByteArray(body);
            var request = HttpRequest.newBuilder(URI.create(url))
                .method(method, publisher)
                .header("Authorization", "Bearer " + key)
                .expectContinue(sending.equals("expect"))
                .build();
            var response = client.send(request, BodyHandlers.ofByteArray());
            Files.write(Path.of("answer"), response.body());
            System.out.println(response.statusCode());
        }
    }
}
