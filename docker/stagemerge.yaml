# The worker's settings in docker-compose.yml.
catalog: spark_catalog
engine: { url: "jdbc:hive2://spark:10000" }
queue: { url: "redis://redis:6379" }
stage: { url: /stage, rollInterval: 10s }
source: { folder: /incoming }
# Inside the container. Compose publishes the port on loopback only.
monitor: { host: 0.0.0.0, port: 9464, allowedHosts: [worker] }
