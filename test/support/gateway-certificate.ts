import { execFileSync } from "node:child_process";

/** A throw-away key with a self-signed certificate, which is its own authority. */
export function selfSignedCertificate(subjectAltName = "IP:127.0.0.1"): { key: string; cert: string } {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout - -days 2 -subj /CN=test";
  const pem = execFileSync("openssl", [...request.split(" "), "-addext", `subjectAltName=${subjectAltName}`], {
    encoding: "utf8",
    stdio: "pipe",
  });
  const start = pem.indexOf("-----BEGIN CERTIFICATE");
  return { key: pem.slice(0, start), cert: pem.slice(start) };
}
