-- Format 1 of the store. A released format never changes: a later one is a further file that migrates it.
-- Times are milliseconds since 1970, and a digest is the first half of a SHA-256.

CREATE TABLE sources (
  digest BLOB NOT NULL UNIQUE,
  files TEXT NOT NULL
) STRICT;

-- What runs of one program share.
CREATE TABLE setups (
  id INTEGER PRIMARY KEY,
  digest BLOB NOT NULL UNIQUE,
  sources BLOB NOT NULL,
  file TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  pipeline_index INTEGER NOT NULL,
  models TEXT NOT NULL
) STRICT;

CREATE TABLE tasks (
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  setup INTEGER NOT NULL,
  batch INTEGER,
  idempotency BLOB,
  status TEXT NOT NULL,
  owner TEXT,
  created INTEGER NOT NULL,
  updated INTEGER NOT NULL,
  input_tokens INTEGER NOT NULL DEFAULT 0,
  output_tokens INTEGER NOT NULL DEFAULT 0,
  cost REAL,
  questions TEXT,
  ending TEXT
) STRICT;
CREATE UNIQUE INDEX tasks_by_key ON tasks (idempotency) WHERE idempotency IS NOT NULL;
CREATE INDEX tasks_for_workers ON tasks (status) WHERE status IN ('queued', 'running') AND batch IS NULL;

-- One row for each write of a run. `entries` and `events` are JSON Lines.
CREATE TABLE journal (
  task INTEGER NOT NULL,
  part INTEGER NOT NULL,
  time INTEGER NOT NULL,
  -- How long the run has worked so far, as `@timeout` counts it.
  worked INTEGER NOT NULL,
  last_seq INTEGER NOT NULL,
  events TEXT NOT NULL,
  entries TEXT NOT NULL,
  UNIQUE (task, part)
) STRICT;

-- Left for whoever runs the task. A cancellation has an empty key and no answer.
CREATE TABLE requests (
  task TEXT NOT NULL,
  key TEXT NOT NULL,
  answer TEXT,
  UNIQUE (task, key)
) STRICT;

CREATE TABLE workers (
  owner TEXT NOT NULL,
  file TEXT NOT NULL,
  PRIMARY KEY (owner, file)
) STRICT, WITHOUT ROWID;

CREATE TABLE batches (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  output TEXT UNIQUE,
  input TEXT NOT NULL,
  input_digest BLOB NOT NULL,
  program_digest BLOB NOT NULL,
  -- Of an output file that a new one is about to replace.
  superseded_digest BLOB,
  owner TEXT,
  updated INTEGER NOT NULL,
  finished INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE batch_rows (
  batch INTEGER NOT NULL,
  position INTEGER NOT NULL,
  digest BLOB NOT NULL,
  task INTEGER NOT NULL,
  PRIMARY KEY (batch, position)
) STRICT, WITHOUT ROWID;

-- Events are counted as they are written, so that a health check parses none.
CREATE TABLE series (
  id INTEGER PRIMARY KEY,
  file TEXT NOT NULL,
  step TEXT NOT NULL,
  model TEXT NOT NULL,
  measure TEXT NOT NULL,
  detail TEXT NOT NULL,
  UNIQUE (file, step, model, measure, detail)
) STRICT;

CREATE TABLE counts (
  second INTEGER NOT NULL,
  series INTEGER NOT NULL,
  total INTEGER NOT NULL,
  latest INTEGER NOT NULL,
  PRIMARY KEY (second, series)
) STRICT, WITHOUT ROWID;
