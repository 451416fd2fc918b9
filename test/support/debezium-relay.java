import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.ArrayList;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs Debezium's embedded engine, and sends its events to Kafka at least once, as Kafka Connect would. */
class Relay {
  public static void main(String[] args) throws Exception {
    var properties = new Properties();
    properties.load(new FileReader(args[0]));
    // With several requests in flight, a partition that was just created can refuse the first batch and take the second.
    Map<String, Object> client = Map.of(
        "bootstrap.servers", args[1],
        "compression.type", "lz4",
        "batch.size", 262144,
        "max.in.flight.requests.per.connection", 1);
    var producer = new KafkaProducer<>(client, new StringSerializer(), new StringSerializer());

    DebeziumEngine<ChangeEvent<String, String>> engine = DebeziumEngine.create(Json.class)
        .using(properties)
        .using((success, message, error) -> Runtime.getRuntime().halt(success ? 0 : 1))
        .notifying((events, committer) -> {
          var sent = new ArrayList<Future<?>>();
          for (var event : events) {
            sent.add(producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value())));
          }
          try {
            for (var acknowledgement : sent) acknowledgement.get();
          } catch (java.util.concurrent.ExecutionException error) {
            throw new IllegalStateException(error);
          }
          // The delete, the tombstone and the create of a key change have one offset. A connector that stops after saving
          // it never sends the rest of them, which no reader could make up for.
          for (var event : events) {
            if (event.value() != null && !event.value().contains("\"op\":\"d\"")) committer.markProcessed(event);
          }
          committer.markBatchFinished();
        })
        .build();

    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      try {
        engine.close();
      } catch (java.io.IOException error) {
        error.printStackTrace();
      }
    }));
    engine.run();
  }
}
