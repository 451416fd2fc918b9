import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;

/**
 * For each line of JSON with `properties`, `file` and `changes`, runs Debezium's embedded engine until it has written that
 * many events to the file. The clock starts when the first batch is handed over, so no start-up is counted.
 */
class WithDebezium {
  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var requests = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = requests.readLine()) != null; ) {
      var request = json.readTree(line);
      var properties = new Properties();
      request.get("properties").properties().forEach(one -> properties.put(one.getKey(), one.getValue().asText()));
      System.out.println(new Run().read(properties, request.get("file").asText(), request.get("changes").asLong()));
    }
    Runtime.getRuntime().halt(0);
  }
}

class Run {
  private final CompletableFuture<String> timing = new CompletableFuture<>();
  private long written;
  private long startedAt;
  private long cpuAtStart;

  String read(Properties properties, String file, long changes) throws Exception {
    try (var out = new BufferedOutputStream(new FileOutputStream(file), 1 << 20);
        var engine = DebeziumEngine.create(JsonByteArray.class)
            .using(properties)
            .using((success, message, error) -> timing.completeExceptionally(new Exception(message, error)))
            .notifying((events, committer) -> {
              if (written == 0) {
                startedAt = System.nanoTime();
                cpuAtStart = cpuNanos();
              }
              try {
                for (var event : events) {
                  out.write(event.value());
                  out.write('\n');
                }
                out.flush();
              } catch (IOException error) {
                throw new UncheckedIOException(error);
              }
              if (!events.isEmpty()) committer.markProcessed(events.get(events.size() - 1));
              committer.markBatchFinished();
              written += events.size();
              if (written >= changes)
                timing.complete("{\"seconds\":" + (System.nanoTime() - startedAt) / 1e9
                    + ",\"cpuSeconds\":" + (cpuNanos() - cpuAtStart) / 1e9 + "}");
            })
            .build()) {
      new Thread(engine).start();
      return timing.get();
    }
  }

  private static long cpuNanos() {
    return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean()).getProcessCpuTime();
  }
}
