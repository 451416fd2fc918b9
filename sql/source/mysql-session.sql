-- Values are read as text, so nothing about that text, or about which rows come, may depend on the server's settings.
SET NAMES utf8mb4;
SET SESSION
  time_zone = '+00:00',
  -- Any date that a key holds must be accepted in a comparison.
  sql_mode = 'ANSI_QUOTES,ALLOW_INVALID_DATES',
  sql_auto_is_null = 0,
  sql_select_limit = 18446744073709551615,
  sql_big_selects = 1,
  -- Each statement reads as of its own moment.
  autocommit = 1,
  -- A result is read no faster than it is staged.
  net_write_timeout = 3600,
  -- A table without a key is sorted, and each of its rows must fit in here.
  sort_buffer_size = 67108864;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY
