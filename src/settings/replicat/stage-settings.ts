import { duration } from "../fields.js";
import type { StageCompartment } from "../settings.js";
import { type PropertiesFile, refuse } from "./properties-file.js";

const WRITE_THE_URL = "Set `stage.url` to oci://BUCKET@NAMESPACE/PREFIX.";

export function rollIntervalOf(properties: PropertiesFile): number | undefined {
  const property = properties.find("fileRollInterval", "stage.rollInterval");
  // Zero turns the Replicat's timer off.
  if (!property || /^0+[a-z]*$/i.test(property.value)) return undefined;
  const { data } = duration.safeParse(property.value);
  if (data !== undefined) return data;
  throw refuse(property, "is not a duration such as 30s or 3m", "Correct it, or set `stage.rollInterval`.");
}

/** A folder of stagemerge's own in the Replicat's bucket. The properties lack the namespace, and so does the URL. */
export function bucketStageOf(
  properties: PropertiesFile,
  group: string,
): { url: string; compartment: StageCompartment } | undefined {
  const template = properties.find("bucketMappingTemplate", "stage.url");
  if (!template) return undefined;
  const bucket = template.value.replaceAll("${groupName}", () => group.toUpperCase());
  if (!/^[\w.-]+$/.test(bucket)) throw refuse(template, "does not name one bucket", WRITE_THE_URL);
  const compartmentId = properties.find("compartmentID", "stage.url")?.value;
  if (!compartmentId) throw refuse(template, "names a bucket, but no compartmentID says whose", WRITE_THE_URL);
  return {
    url: `oci://${bucket}@/stagemerge/${group.toLowerCase()}`,
    compartment: { id: compartmentId, place: template.place },
  };
}
