/** By Spark's major version. `sha256` is that of pyspark's archive, and `jars` has Maven's paths with their checksums. */
const RELEASES = {
  3: {
    spark: "3.5.5",
    delta: "3.2.1",
    megabytes: 325,
    sha256: "6effc9ce98edf231f4d683fd14f7270629bf8458c628d6a2620ded4bb34f3cb9",
    jars: {
      "io/delta/delta-spark_2.12/3.2.1/delta-spark_2.12-3.2.1.jar":
        "088e187da689a347a6a8556dcb22318e3dfcfb995d807f5e2c19b4d0a7ee9499",
      "io/delta/delta-storage/3.2.1/delta-storage-3.2.1.jar":
        "4dcc179fc4076bda5060a4038f979c53e1f5916cf04971e28f9441db390763c7",
      "org/apache/spark/spark-avro_2.12/3.5.5/spark-avro_2.12-3.5.5.jar":
        "16815c7ae6e68eb8f097c3987737689a20fb9cd8718f1c6cce72b76008a94d06",
      // For s3a://. These parts of the AWS SDK are 4 MB, a small share of its bundle. Hadoop's classes refer to DynamoDB's.
      "org/apache/hadoop/hadoop-aws/3.3.4/hadoop-aws-3.3.4.jar":
        "53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a",
      "com/amazonaws/aws-java-sdk-core/1.12.262/aws-java-sdk-core-1.12.262.jar":
        "06fed99f929c389e168278c1b111aaf1afb270d07202fbbce92e73d1e4279678",
      "com/amazonaws/aws-java-sdk-s3/1.12.262/aws-java-sdk-s3-1.12.262.jar":
        "a0cb7580178bc0d4d3558295a5bb890008478da8a6b3241989c71238b0ed3be5",
      "com/amazonaws/aws-java-sdk-dynamodb/1.12.262/aws-java-sdk-dynamodb-1.12.262.jar":
        "7af4ba06d0d9b3c2ab435089caecd0567810d203aa285f7aa72861f1964d442e",
    },
  },
  4: {
    spark: "4.0.1",
    delta: "4.0.1",
    megabytes: 440,
    sha256: "9d1f22d994f60369228397e3479003ffe2dd736ba79165003246ff7bd48e2c73",
    jars: {
      "io/delta/delta-spark_2.13/4.0.1/delta-spark_2.13-4.0.1.jar":
        "a1e76860b19fe1e6b205a4ea7a9099a2f9575d39bb71d49b3e679b299d0efb91",
      "io/delta/delta-storage/4.0.1/delta-storage-4.0.1.jar":
        "ecc42c5aaa51c423312d9e4e48aa4a12b34740bf2c37de0e8f279277ec3d12e4",
      "org/apache/spark/spark-avro_2.13/4.0.1/spark-avro_2.13-4.0.1.jar":
        "834207b759159ceb7e367df9c0fe5998bbb547fdcdc5269dfeeba2c6803559b6",
    },
  },
};

/** The variable lets the tests, which start servers in many places, run on either. */
export const DEFAULT_VERSION = process.env.STAGEMERGE_SPARK_VERSION || "3";

export function release(version = DEFAULT_VERSION) {
  if (Object.hasOwn(RELEASES, version)) return RELEASES[version];
  throw new Error(`Spark's version must be ${Object.keys(RELEASES).join(" or ")}, not "${version}".`);
}
