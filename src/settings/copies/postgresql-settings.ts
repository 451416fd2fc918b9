/** The settings that only a copy in PostgreSQL takes. Each must be optional, without a default. */
export const postgresqlCopyFields = {};
