-- Format 4 adds what a batch has sent to providers' batch APIs. It holds neither requests nor replies.

-- Written before the provider is asked, and removed once the provider has deleted its files.
CREATE TABLE submissions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  batch INTEGER NOT NULL,
  provider TEXT NOT NULL,
  -- Random. It is part of the id of each request, so that the submission can be recognised at the provider.
  token TEXT NOT NULL,
  size INTEGER NOT NULL,
  created INTEGER NOT NULL,
  -- When the account's newest batch before this one was created, in microseconds by the provider's clock.
  previous INTEGER NOT NULL,
  -- The provider's id for it. Without one, it is not known whether the provider has accepted it.
  remote TEXT
) STRICT;

CREATE TABLE submitted_calls (
  batch INTEGER NOT NULL,
  name BLOB NOT NULL,
  submission INTEGER NOT NULL,
  position INTEGER NOT NULL,
  -- How the request was adapted to its model, as JSON, which its reply has to be read by.
  quirks TEXT NOT NULL,
  PRIMARY KEY (batch, name)
) STRICT, WITHOUT ROWID;
