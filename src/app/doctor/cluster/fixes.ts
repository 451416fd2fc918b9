export const FIX_GRANTS =
  "Let this user create, change and drop schemas and tables in the catalog. docs/how-to/aidp.md lists the grants.";

export const FIX_REPORT = "Please report it, with the file that `stagemerge doctor --report` writes.";
