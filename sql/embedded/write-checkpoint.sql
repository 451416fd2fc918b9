COPY (
  SELECT unnest(from_json(action, {{structure}})) FROM unnest($actions::VARCHAR[]) AS actions(action)
) TO {{path}} (FORMAT parquet, COMPRESSION snappy)
