-- Values are read as text in GoldenGate's spellings, and keys are compared in the order in which they are sorted.
-- SYYYY gives a year BC a minus, and any other a space.
ALTER SESSION SET
  TIME_ZONE = '+00:00'
  NLS_CALENDAR = 'GREGORIAN'
  NLS_DATE_FORMAT = 'SYYYY-MM-DD HH24:MI:SS'
  NLS_TIMESTAMP_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9'
  NLS_TIMESTAMP_TZ_FORMAT = 'SYYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM'
  NLS_NUMERIC_CHARACTERS = '.,'
  NLS_SORT = BINARY
  NLS_COMP = BINARY
