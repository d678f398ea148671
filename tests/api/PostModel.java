import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Fits and predicts with the default HttpClient, and prints each status and body on a line. */
public class PostModel {
    public static void main(String[] arguments) throws Exception {
        HttpClient client = HttpClient.newHttpClient();
        String points = "{\"H\": [[1]" + ", [1]".repeat(50_000) + "], \"M\": [[0]]}";
        String location = post(client, arguments[0] + "/fit?fields=separable", points).headers().firstValue("location").get();
        String modelId = location.substring(location.lastIndexOf('/') + 1);
        for (int attempt = 0; attempt < 2; attempt++) {
            post(client, arguments[0] + "/predict", "{\"model_id\": \"" + modelId + "\", \"points\": [[1]]}");
        }
    }

    static HttpResponse<String> post(HttpClient client, String url, String body) throws Exception {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url)).POST(HttpRequest.BodyPublishers.ofString(body)).build();
        HttpResponse<String> response = client.send(request, HttpResponse.BodyHandlers.ofString());
        System.out.println(response.statusCode() + " " + response.body());
        return response;
    }
}
