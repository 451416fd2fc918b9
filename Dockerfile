# Two images: the worker, which is the default, and the Spark of docker-compose.yml (--target spark).

FROM node:20-bookworm-slim AS spark
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
# The same download, checksums and settings as `npm run spark`.
COPY scripts/spark /opt/spark-conf
RUN XDG_CACHE_HOME=/opt node --input-type=module -e \
    'import { symlinkSync } from "node:fs"; import { installSpark } from "/opt/spark-conf/install.mjs"; symlinkSync(await installSpark(), "/opt/spark")' \
    && chmod -R a+rX /opt/stagemerge \
    && install -d -o node -g node /data /stage
COPY docker/spark.sh /usr/local/bin/spark.sh
ENV SPARK_HOME=/opt/spark SPARK_CONF_DIR=/opt/spark-conf
USER node
WORKDIR /data
EXPOSE 10000
CMD ["bash", "/usr/local/bin/spark.sh"]

FROM node:20-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY src src
COPY jobs jobs
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:20-bookworm-slim AS worker
COPY --from=build /app/package.json /app/package.json
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY sql /app/sql
RUN chmod +x /app/dist/src/cli/main.js \
    && ln -s /app/dist/src/cli/main.js /usr/local/bin/stagemerge \
    && install -d -o node -g node /data /stage
USER node
WORKDIR /data
ENTRYPOINT ["stagemerge"]
CMD ["run"]
