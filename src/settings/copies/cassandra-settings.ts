import { text } from "../fields.js";

/** The settings that only a copy in Cassandra takes. Each must be optional, without a default. */
export const cassandraCopyFields = {
  datacenter: text.optional(),
};
