#!/bin/bash
# Spark's Thrift server, with the settings in SPARK_CONF_DIR. It asks for no password, so it listens on loopback
# unless told otherwise.
export SPARK_LOCAL_IP=127.0.0.1
exec "$SPARK_HOME/bin/spark-submit" --class org.apache.spark.sql.hive.thriftserver.HiveThriftServer2 spark-internal \
  --hiveconf hive.server2.transport.mode=binary \
  --hiveconf "hive.server2.thrift.bind.host=${THRIFT_HOST:-127.0.0.1}" \
  --hiveconf "hive.server2.thrift.port=${THRIFT_PORT:-10000}"
