-- A dump of a store that release 0.1.0 wrote, of a program that later releases refuse. Only its folder was renamed. Never regenerate it.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE batch_rows (
  batch INTEGER NOT NULL,
  position INTEGER NOT NULL,
  digest BLOB NOT NULL,
  task INTEGER NOT NULL,
  PRIMARY KEY (batch, position)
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
CREATE TABLE counts (
  second INTEGER NOT NULL,
  series INTEGER NOT NULL,
  total INTEGER NOT NULL,
  latest INTEGER NOT NULL,
  PRIMARY KEY (second, series)
) STRICT, WITHOUT ROWID;
INSERT INTO "counts" VALUES(1798563936,1,2,1798563936242);
INSERT INTO "counts" VALUES(1798563936,2,2,1798563936242);
INSERT INTO "counts" VALUES(1798563936,3,2,1798563936242);
INSERT INTO "counts" VALUES(1798563936,4,10,1798563936258);
INSERT INTO "counts" VALUES(1798563936,5,2,1798563936258);
INSERT INTO "counts" VALUES(1798563936,6,20,1798563936258);
INSERT INTO "counts" VALUES(1798563936,7,1,1798563936165);
INSERT INTO "counts" VALUES(1798563936,8,1,1798563936185);
INSERT INTO "counts" VALUES(1798563936,9,5,1798563936185);
INSERT INTO "counts" VALUES(1798563936,10,10,1798563936185);
INSERT INTO "counts" VALUES(1798563936,11,1,1798563936185);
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
INSERT INTO "journal" VALUES(1,1,1798563936042,0,3,'{"event":"task_started","pipeline":"Answer","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":1,"time":"2026-12-29T17:05:36.039Z"}
{"event":"aros.reasoning.precheck.fail","step":"first","model":"openai/m","score":null,"missing":["gaol"],"feedback":"missing or empty: gaol","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":2,"time":"2026-12-29T17:05:36.039Z"}
{"event":"driver_started","step":"first","model":"openai/m","agent":"A","driver":"openai","rules":["Precheck"],"run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":3,"time":"2026-12-29T17:05:36.039Z"}
','{"arguments":{"t":{"subject":"Printer","body":"On fire."},"repo":{"id":1,"owner":{"login":"ada"}}}}
{"request":{"key":"Answer/1/turn1","hash":"46d137822eb8f620f595bbdacd2bd00e","prompt":"Task: summarise\n\nDear null, about Printer: {% if vip %}refund{% endif %}\n\nReply with JSON of this shape, and nothing else:\n{\n  \"text\": string\n}\n\nmodel:\nx"}}
');
INSERT INTO "journal" VALUES(1,2,1798563936081,30,5,'{"event":"model_replied","step":"first","model":"openai/m","text":"{\"text\": \"old\"}","input_tokens":10,"output_tokens":5,"cost":null,"run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":4,"time":"2026-12-29T17:05:36.077Z"}
{"event":"driver_finished","step":"first","model":"openai/m","outcome":"success","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":5,"time":"2026-12-29T17:05:36.077Z"}
','{"answer":["Answer/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"text\": \"old\"}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":null},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Answer/3","hash":"8bba0fac847dcd877a1f546d3f7208d7"}}
');
INSERT INTO "journal" VALUES(1,3,1798563936085,30,6,'{"event":"task_paused","reason":"Send old to null?","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":6,"time":"2026-12-29T17:05:36.082Z"}
','');
INSERT INTO "journal" VALUES(1,4,1798563936165,30,8,'{"event":"answered","answer":true,"run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":7,"time":"2026-12-29T17:05:36.164Z"}
{"event":"driver_started","step":"second","model":"openai/m","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":8,"time":"2026-12-29T17:05:36.164Z"}
','{"answer":["Answer/3",{"Ok":{"value":true}}]}
{"request":{"key":"Answer/4/turn1","hash":"184e09173ccc6e02745f8cfaa41522ed","prompt":"Task: send\n\nnull\n\nReply with JSON of this shape, and nothing else:\n{\n  \"text\": string\n}"}}
');
INSERT INTO "journal" VALUES(1,5,1798563936185,37,11,'{"event":"model_replied","step":"second","model":"openai/m","text":"{\"text\": \"old\"}","input_tokens":10,"output_tokens":5,"cost":null,"run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":9,"time":"2026-12-29T17:05:36.182Z"}
{"event":"driver_finished","step":"second","model":"openai/m","outcome":"success","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":10,"time":"2026-12-29T17:05:36.182Z"}
{"event":"task_completed","run":"01a2c2c3-b701-7328-bb84-76bf2435459b","seq":11,"time":"2026-12-29T17:05:36.182Z"}
','{"answer":["Answer/4/turn1",{"Ok":{"model":{"turn":{"text":"{\"text\": \"old\"}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":null},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,1,1798563936242,0,3,'{"event":"task_started","pipeline":"Answer","run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":1,"time":"2026-12-29T17:05:36.237Z"}
{"event":"aros.reasoning.precheck.fail","step":"first","model":"openai/m","score":null,"missing":["gaol"],"feedback":"missing or empty: gaol","run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":2,"time":"2026-12-29T17:05:36.237Z"}
{"event":"driver_started","step":"first","model":"openai/m","agent":"A","driver":"openai","rules":["Precheck"],"run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":3,"time":"2026-12-29T17:05:36.237Z"}
','{"arguments":{"t":{"subject":"Printer","body":"On fire."},"repo":{"id":1,"owner":{"login":"ada"}}}}
{"request":{"key":"Answer/1/turn1","hash":"46d137822eb8f620f595bbdacd2bd00e","prompt":"Task: summarise\n\nDear null, about Printer: {% if vip %}refund{% endif %}\n\nReply with JSON of this shape, and nothing else:\n{\n  \"text\": string\n}\n\nmodel:\nx"}}
');
INSERT INTO "journal" VALUES(2,2,1798563936258,13,5,'{"event":"model_replied","step":"first","model":"openai/m","text":"{\"text\": \"old\"}","input_tokens":10,"output_tokens":5,"cost":null,"run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":4,"time":"2026-12-29T17:05:36.257Z"}
{"event":"driver_finished","step":"first","model":"openai/m","outcome":"success","run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":5,"time":"2026-12-29T17:05:36.257Z"}
','{"answer":["Answer/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"text\": \"old\"}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":null},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Answer/3","hash":"8bba0fac847dcd877a1f546d3f7208d7"}}
');
INSERT INTO "journal" VALUES(2,3,1798563936266,13,6,'{"event":"task_paused","reason":"Send old to null?","run":"01a2c2c3-b7eb-700f-a6a3-2bae585d79b2","seq":6,"time":"2026-12-29T17:05:36.266Z"}
','');
INSERT INTO "journal" VALUES(3,1,1798563936327,0,0,'','{"arguments":{"t":{"subject":"Printer","body":"On fire."},"repo":{"id":1,"owner":{"login":"ada"}}}}
');
CREATE TABLE requests (
  task TEXT NOT NULL,
  key TEXT NOT NULL,
  answer TEXT,
  UNIQUE (task, key)
) STRICT;
CREATE TABLE series (
  id INTEGER PRIMARY KEY,
  file TEXT NOT NULL,
  step TEXT NOT NULL,
  model TEXT NOT NULL,
  measure TEXT NOT NULL,
  detail TEXT NOT NULL,
  UNIQUE (file, step, model, measure, detail)
) STRICT;
INSERT INTO "series" VALUES(1,'/shop/old.halo','first','openai/m','call','Precheck');
INSERT INTO "series" VALUES(2,'/shop/old.halo','first','openai/m','precheck','fail');
INSERT INTO "series" VALUES(3,'/shop/old.halo','','','run','');
INSERT INTO "series" VALUES(4,'/shop/old.halo','first','openai/m','output_tokens','');
INSERT INTO "series" VALUES(5,'/shop/old.halo','first','openai/m','reply','');
INSERT INTO "series" VALUES(6,'/shop/old.halo','first','openai/m','input_tokens','');
INSERT INTO "series" VALUES(7,'/shop/old.halo','second','openai/m','call','');
INSERT INTO "series" VALUES(8,'/shop/old.halo','second','openai/m','reply','');
INSERT INTO "series" VALUES(9,'/shop/old.halo','second','openai/m','output_tokens','');
INSERT INTO "series" VALUES(10,'/shop/old.halo','second','openai/m','input_tokens','');
INSERT INTO "series" VALUES(11,'/shop/old.halo','','','ending','completed');
CREATE TABLE setups (
  id INTEGER PRIMARY KEY,
  digest BLOB NOT NULL UNIQUE,
  sources BLOB NOT NULL,
  file TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  pipeline_index INTEGER NOT NULL,
  models TEXT NOT NULL
) STRICT;
INSERT INTO "setups" VALUES(1,X'C6B2A9C55EF78B98554A6044C4AADFBA',X'79A976B9E651B7BAC01BDE53094DBF45','/shop/old.halo','Answer',0,'[{"id":"openai/m","provider":"openai","name":"m","kind":"api","priced":false}]');
CREATE TABLE sources (
  digest BLOB NOT NULL UNIQUE,
  files TEXT NOT NULL
) STRICT;
INSERT INTO "sources" VALUES(X'79A976B9E651B7BAC01BDE53094DBF45','[{"path":"/shop/old.halo","text":"schema Ticket { subject: String, body: String }\nschema Note { text: String }\n\npolicy Vetted: Precheck(required: [\"gaol\"])\npolicy Adult: Validate(\"agee\", \"==\", null)\n\nagent A [openai/m]\n\npipeline Answer(t: Ticket, title: String?, repo: Any):\n  t\n    |> A.summarise(\"Dear {{title}}, about {{t.subject}}: {% if vip %}refund{% endif %}\", model: \"x\") requires Vetted, Adult as first: Note\n    |> System.Pick(repo, fields: [\"id\", \"owner.login\"]) as picked\n    |! yield(\"Send {{first.text}} to {{title}}?\")\n    |> A.send(\"{{repo.gone}}\", input: null) as second: Note\n    |> System.Value([\"{{title}} {{first.text}} {{second.text}}\", picked])\n","imports":[]}]');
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
INSERT INTO "tasks" VALUES(1,'01a2c2c3-b701-7328-bb84-76bf2435459b',1,NULL,NULL,'completed',NULL,1798563936042,1798563936185,20,10,NULL,NULL,'{"completed":["null old old",{"id":1}]}');
INSERT INTO "tasks" VALUES(2,'01a2c2c3-b7eb-700f-a6a3-2bae585d79b2',1,NULL,NULL,'paused',NULL,1798563936242,1798563936266,10,5,NULL,'[["Answer/3",{"yield":{"message":"Send old to null?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(3,'01a2c2c3-b847-737c-ac35-701a127b1370',1,NULL,NULL,'queued',NULL,1798563936327,1798563936327,0,0,NULL,NULL,NULL);
CREATE TABLE workers (
  owner TEXT NOT NULL,
  file TEXT NOT NULL,
  PRIMARY KEY (owner, file)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX tasks_by_key ON tasks (idempotency) WHERE idempotency IS NOT NULL;
CREATE INDEX tasks_for_workers ON tasks (status) WHERE status IN ('queued', 'running') AND batch IS NULL;
DELETE FROM "sqlite_sequence";
COMMIT;
