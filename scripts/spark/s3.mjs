/** Spark's settings for the endpoint and the region that the AWS SDK's variables name. Spark reads the keys itself. */
export function s3Conf(env) {
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL;
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || (endpoint && "us-east-1");
  const settings = { endpoint, "endpoint.region": region, "path.style.access": endpoint && "true" };
  return Object.entries(settings).flatMap(([name, value]) => (value ? [`spark.hadoop.fs.s3a.${name}=${value}`] : []));
}
