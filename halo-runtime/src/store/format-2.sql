-- Format 2 adds the bytes of documents. Their digest is a whole SHA-256 in hexadecimal, as a `Document` has it.

CREATE TABLE documents (
  digest TEXT NOT NULL UNIQUE,
  -- Pushes the bytes onto overflow pages, from where they can be erased.
  padding BLOB NOT NULL,
  bytes BLOB NOT NULL
) STRICT;

CREATE TABLE task_documents (
  task INTEGER NOT NULL,
  digest TEXT NOT NULL,
  PRIMARY KEY (task, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX tasks_by_document ON task_documents (digest);
