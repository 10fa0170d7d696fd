-- Format 3 adds what servers with a daily cap have spent. Pruning leaves it alone.

CREATE TABLE daily_spend (
  -- Days since 1970, in UTC.
  day INTEGER PRIMARY KEY,
  cost REAL NOT NULL
) STRICT;
