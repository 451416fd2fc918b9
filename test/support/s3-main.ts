// For shell scripts: serves S3 until it is told to stop. Its one line of output sets the variables, and S3_URL.
import { startS3 } from "./s3-server.js";

const server = await startS3();
const variables = Object.entries({ ...server.env, S3_URL: server.url });
console.log(`export ${variables.map(([name, value]) => `${name}='${value}'`).join(" ")}`);
await new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
await server.stop();
