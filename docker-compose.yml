# Redis, Spark with Delta and a worker that merges the files put in docker/incoming.
# Nothing here asks for a password, so every port is published on loopback only.
name: stagemerge

services:
  redis:
    image: redis:7.2-alpine
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

  spark:
    build: { context: ., target: spark }
    environment: { THRIFT_HOST: 0.0.0.0 }
    ports: ["127.0.0.1:10000:10000"]
    # Spark must see the stage at the worker's path.
    volumes: ["tables:/data", "stage:/stage"]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/10000"]
      interval: 10s
      start_period: 2m
    restart: unless-stopped

  worker:
    build: { context: ., target: worker }
    init: true
    ports: ["127.0.0.1:9464:9464"]
    volumes:
      - stage:/stage
      - ./docker/stagemerge.yaml:/data/stagemerge.yaml:ro
      - ./docker/incoming:/incoming:ro
    depends_on:
      redis: { condition: service_healthy }
      spark: { condition: service_healthy }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 30s
    stop_grace_period: 20s
    # Not `unless-stopped`, which would carry on past a DDL whose action is `stop`.
    restart: on-failure

volumes:
  redis:
  stage:
  tables:
