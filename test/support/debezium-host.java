import io.debezium.config.Configuration;
import io.debezium.embedded.EmbeddedEngineChangeEvent;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import io.debezium.transforms.ExtractNewRecordState;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs any number of Debezium connectors in one JVM. Each has a folder, with `connector.properties` in it, and appends
 * its events to `events.tsv` there: the value, the key, and the value as ExtractNewRecordState leaves it under the
 * properties `unwrap.*`. Reads lines of `COMMAND NUMBER FOLDER`, and answers each with `done FOLDER`.
 */
class Host {
  public static void main(String[] args) throws Exception {
    var connectors = new HashMap<String, Connector>();
    var commands = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = commands.readLine()) != null; ) {
      var words = line.split(" ", 3);
      var folder = words[2];
      if (words[0].equals("start")) connectors.put(folder, new Connector(Path.of(folder)));
      var connector = connectors.get(folder);
      new Thread(() -> {
        try {
          switch (words[0]) {
            case "start" -> connector.engine.run();
            case "hold" -> connector.hold();
            case "stop" -> connector.stop(Integer.parseInt(words[1]));
          }
          if (!words[0].equals("start")) System.out.println("done " + folder);
        } catch (Exception error) {
          error.printStackTrace();
          System.out.println("failed " + folder);
        }
      }).start();
    }
    Runtime.getRuntime().halt(0);
  }
}

class Connector implements DebeziumEngine.ConnectorCallback {
  final DebeziumEngine<ChangeEvent<String, String>> engine;
  private final Path folder;
  /** Events that were written, but whose offsets are not saved. */
  private final List<ChangeEvent<String, String>> unsaved = new ArrayList<>();
  private DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> committer;
  private boolean holding;
  private final ExtractNewRecordState<SourceRecord> unwrap = new ExtractNewRecordState<>();
  private final JsonConverter converter = new JsonConverter();

  Connector(Path folder) throws IOException {
    this.folder = folder;
    var properties = new Properties();
    try (var reader = Files.newBufferedReader(folder.resolve("connector.properties"))) {
      properties.load(reader);
    }
    var configuration = Configuration.from(properties);
    unwrap.configure(configuration.subset("unwrap.", true).asMap());
    converter.configure(configuration.subset("converter.", true).asMap(), false);
    engine = DebeziumEngine.create(Json.class)
        .using(properties)
        .using(this)
        .using((success, message, error) -> {
          if (!success) System.out.println("failed " + folder);
        })
        .notifying(this::write)
        .build();
  }

  @Override
  public void pollingStarted() {
    System.out.println("done " + folder);
  }

  synchronized void hold() {
    holding = true;
  }

  void stop(int saved) throws IOException, InterruptedException {
    save(saved);
    engine.close();
  }

  private synchronized void write(
      List<ChangeEvent<String, String>> events,
      DebeziumEngine.RecordCommitter<ChangeEvent<String, String>> committer) throws InterruptedException {
    var text = new StringBuilder();
    for (var event : events) text.append(event.value() + "\t" + event.key() + "\t" + unwrapped(event) + "\n");
    try {
      Files.writeString(folder.resolve("events.tsv"), text, StandardOpenOption.APPEND);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    this.committer = committer;
    unsaved.addAll(events);
    if (!holding) save(unsaved.size());
  }

  private String unwrapped(ChangeEvent<String, String> event) {
    var record = unwrap.apply(((EmbeddedEngineChangeEvent<?, ?, ?>) event).sourceRecord());
    if (record == null || record.value() == null) return "";
    var json = converter.fromConnectData(record.topic(), record.valueSchema(), record.value());
    return new String(json, StandardCharsets.UTF_8);
  }

  private synchronized void save(int count) throws InterruptedException {
    if (count == 0) return;
    for (var event : unsaved.subList(0, count)) committer.markProcessed(event);
    committer.markBatchFinished();
    unsaved.clear();
  }
}
