-- A dump of a store in format 1, with a task of each status. Only its folder was renamed. Never regenerate it.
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
INSERT INTO "batch_rows" VALUES(1,1,X'C49F718D9C2BF80391B28F94A9AC3537',2);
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
INSERT INTO "batches" VALUES(1,'/shop/out.jsonl','/shop/rows.csv',X'243A7DA00A46FDB86CCBC76BBE22D9B7',X'2D4BD01FE748139295288640BB85923A',NULL,NULL,1798236049382,1);
CREATE TABLE counts (
  second INTEGER NOT NULL,
  series INTEGER NOT NULL,
  total INTEGER NOT NULL,
  latest INTEGER NOT NULL,
  PRIMARY KEY (second, series)
) STRICT, WITHOUT ROWID;
INSERT INTO "counts" VALUES(1798236049,1,1,1798236049251);
INSERT INTO "counts" VALUES(1798236049,2,1,1798236049251);
INSERT INTO "counts" VALUES(1798236049,3,1,1798236049303);
INSERT INTO "counts" VALUES(1798236049,4,120000,1798236049303);
INSERT INTO "counts" VALUES(1798236049,5,60,1798236049303);
INSERT INTO "counts" VALUES(1798236049,6,1,1798236049303);
INSERT INTO "counts" VALUES(1798236049,7,1,1798236049303);
INSERT INTO "counts" VALUES(1798236049,8,1,1798236049303);
INSERT INTO "counts" VALUES(1798236049,9,30,1798236049303);
INSERT INTO "counts" VALUES(1798236049,10,1,1798236049372);
INSERT INTO "counts" VALUES(1798236049,11,1,1798236049372);
INSERT INTO "counts" VALUES(1798236049,12,3,1798236049542);
INSERT INTO "counts" VALUES(1798236049,13,1,1798236049437);
INSERT INTO "counts" VALUES(1798236049,14,1,1798236049437);
INSERT INTO "counts" VALUES(1798236049,15,1,1798236049491);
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
INSERT INTO "journal" VALUES(1,1,1798236049251,0,2,'{"event":"task_started","pipeline":"Main","run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":1,"time":"2026-12-25T22:00:49.229Z"}
{"event":"driver_started","step":"count","model":"lab/small","agent":"Counter","driver":"lab","rules":["Repair(full)"],"run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":2,"time":"2026-12-25T22:00:49.229Z"}
','{"arguments":{"text":"three"}}
{"request":{"key":"Main/1/turn1","hash":"c429e59a4de7b40cde3ef48272475fce","prompt":"Count the words.\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nthree"}}
');
INSERT INTO "journal" VALUES(1,2,1798236049303,26,6,'{"event":"model_replied","step":"count","model":"lab/small","text":"{\"n\": \"3\"}","input_tokens":60,"output_tokens":30,"cost":0.00012,"run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":3,"time":"2026-12-25T22:00:49.302Z"}
{"event":"output.coercion.success","step":"count","model":"lab/small","stage":"semantic","transforms":["StrToInt"],"changes":[{"stage":"semantic","transform":"StrToInt","path":"$.n"}],"unlisted_changes":0,"run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":4,"time":"2026-12-25T22:00:49.302Z"}
{"event":"driver_finished","step":"count","model":"lab/small","outcome":"success","run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":5,"time":"2026-12-25T22:00:49.302Z"}
{"event":"task_completed","run":"01a2af38-8f20-7522-b1cb-8dce75795825","seq":6,"time":"2026-12-25T22:00:49.302Z"}
','{"answer":["Main/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": \"3\"}","calls":[],"echo":null},"usage":{"input_tokens":60,"output_tokens":30,"cost":0.00012},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,1,1798236049372,0,2,'{"event":"task_started","pipeline":"Main","run":"01a2af38-8fd8-7770-acdb-6d91e204e38e","seq":1,"time":"2026-12-25T22:00:49.368Z"}
{"event":"task_completed","run":"01a2af38-8fd8-7770-acdb-6d91e204e38e","seq":2,"time":"2026-12-25T22:00:49.368Z"}
','{"arguments":{"word":"hello"}}
');
INSERT INTO "journal" VALUES(3,1,1798236049431,0,1,'{"event":"task_started","pipeline":"Main","run":"01a2af38-900d-7614-99a7-dec5837d3568","seq":1,"time":"2026-12-25T22:00:49.428Z"}
','{"arguments":{"order":5}}
{"request":{"key":"Main/2","hash":"24ec60afe504021287187e302b9abd03"}}
');
INSERT INTO "journal" VALUES(3,2,1798236049437,2,2,'{"event":"task_failed","error":{"type":"EvaluationError","message":"division by zero"},"run":"01a2af38-900d-7614-99a7-dec5837d3568","seq":2,"time":"2026-12-25T22:00:49.436Z"}
','{"answer":["Main/2",{"Ok":"elapsed"}]}
');
INSERT INTO "journal" VALUES(4,1,1798236049491,0,2,'{"event":"task_started","pipeline":"Main","run":"01a2af38-9049-7108-a88b-a24222b08058","seq":1,"time":"2026-12-25T22:00:49.488Z"}
{"event":"task_halted","reason":"the gate `order > 0` is false","run":"01a2af38-9049-7108-a88b-a24222b08058","seq":2,"time":"2026-12-25T22:00:49.488Z"}
','{"arguments":{"order":0}}
');
INSERT INTO "journal" VALUES(5,1,1798236049542,0,1,'{"event":"task_started","pipeline":"Main","run":"01a2af38-9076-74e3-bf86-f6d7a3c627de","seq":1,"time":"2026-12-25T22:00:49.541Z"}
','{"arguments":{"order":7}}
{"request":{"key":"Main/2","hash":"24ec60afe504021287187e302b9abd03"}}
');
INSERT INTO "journal" VALUES(5,2,1798236049546,2,1,'','{"answer":["Main/2",{"Ok":"elapsed"}]}
{"request":{"key":"Main/4","hash":"5b14df7ba720c8021dc5c4d5bf651e2e"}}
');
INSERT INTO "journal" VALUES(5,3,1798236049549,2,2,'{"event":"task_paused","reason":"Ship order 7?","run":"01a2af38-9076-74e3-bf86-f6d7a3c627de","seq":2,"time":"2026-12-25T22:00:49.546Z"}
','');
INSERT INTO "journal" VALUES(6,1,1798236049591,0,0,'','{"arguments":{"order":9}}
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
INSERT INTO "series" VALUES(1,'/shop/count.halo','count','lab/small','call','Repair(full)');
INSERT INTO "series" VALUES(2,'/shop/count.halo','','','run','');
INSERT INTO "series" VALUES(3,'/shop/count.halo','count','lab/small','transform','StrToInt');
INSERT INTO "series" VALUES(4,'/shop/count.halo','count','lab/small','cost','');
INSERT INTO "series" VALUES(5,'/shop/count.halo','count','lab/small','input_tokens','');
INSERT INTO "series" VALUES(6,'/shop/count.halo','','','ending','completed');
INSERT INTO "series" VALUES(7,'/shop/count.halo','count','lab/small','coercion','semantic');
INSERT INTO "series" VALUES(8,'/shop/count.halo','count','lab/small','reply','');
INSERT INTO "series" VALUES(9,'/shop/count.halo','count','lab/small','output_tokens','');
INSERT INTO "series" VALUES(10,'/shop/echo.halo','','','ending','completed');
INSERT INTO "series" VALUES(11,'/shop/echo.halo','','','run','');
INSERT INTO "series" VALUES(12,'/shop/order.halo','','','run','');
INSERT INTO "series" VALUES(13,'/shop/order.halo','','','ending','failed');
INSERT INTO "series" VALUES(14,'/shop/order.halo','','','error','EvaluationError');
INSERT INTO "series" VALUES(15,'/shop/order.halo','','','ending','halted');
CREATE TABLE setups (
  id INTEGER PRIMARY KEY,
  digest BLOB NOT NULL UNIQUE,
  sources BLOB NOT NULL,
  file TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  pipeline_index INTEGER NOT NULL,
  models TEXT NOT NULL
) STRICT;
INSERT INTO "setups" VALUES(1,X'D01E82AB16A5315EB75D81642B8646A5',X'07AF8EE5A527049BC548CD2EAD0EB7CC','/shop/count.halo','Main',0,'[{"id":"lab/small","provider":"lab","name":"small","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(2,X'8D5461CF649312CC9FC4D13A83379BD2',X'918DFB67C624F517C08105E17F1E6490','/shop/echo.halo','Main',0,'[]');
INSERT INTO "setups" VALUES(3,X'7F3809E73077D36BCA215285FBA09391',X'6F81A80F54394BA352FAF2163F0C0BDA','/shop/order.halo','Main',0,'[]');
CREATE TABLE sources (
  digest BLOB NOT NULL UNIQUE,
  files TEXT NOT NULL
) STRICT;
INSERT INTO "sources" VALUES(X'07AF8EE5A527049BC548CD2EAD0EB7CC','[{"path":"/shop/count.halo","text":"schema Count { n: Integer }\npolicy Lenient: Repair(full)\nagent Counter [lab/small] requires Lenient\npipeline Main(text: String) -> Count: text |> Counter.prompt(\"Count the words.\") as count\n","imports":[]}]');
INSERT INTO "sources" VALUES(X'918DFB67C624F517C08105E17F1E6490','[{"path":"/shop/echo.halo","text":"pipeline Main(word: String): word\n","imports":[]}]');
INSERT INTO "sources" VALUES(X'6F81A80F54394BA352FAF2163F0C0BDA','[{"path":"/shop/order.halo","text":"pipeline Main(order: Integer):\n  order\n    |? (order > 0)\n    |> System.Sleep(1ms)\n    |> System.Value(14 / (order - 5))\n    |! yield(\"Ship order {{order}}?\", [order])\n    |> System.Value({ order: order })\n","imports":[]}]');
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
INSERT INTO "tasks" VALUES(1,'01a2af38-8f20-7522-b1cb-8dce75795825',1,NULL,NULL,'completed',NULL,1798236049251,1798236049303,60,30,0.00012,NULL,'{"completed":{"n":3}}');
INSERT INTO "tasks" VALUES(2,'01a2af38-8fd8-7770-acdb-6d91e204e38e',2,1,NULL,'completed',NULL,1798236049372,1798236049372,0,0,NULL,NULL,'{"completed":"hello"}');
INSERT INTO "tasks" VALUES(3,'01a2af38-900d-7614-99a7-dec5837d3568',3,NULL,NULL,'failed',NULL,1798236049431,1798236049437,0,0,NULL,NULL,'{"failed":{"type":"EvaluationError","message":"division by zero"}}');
INSERT INTO "tasks" VALUES(4,'01a2af38-9049-7108-a88b-a24222b08058',3,NULL,NULL,'halted',NULL,1798236049491,1798236049491,0,0,NULL,NULL,'{"halted":"the gate `order > 0` is false"}');
INSERT INTO "tasks" VALUES(5,'01a2af38-9076-74e3-bf86-f6d7a3c627de',3,NULL,NULL,'paused',NULL,1798236049542,1798236049549,0,0,NULL,'[["Main/4",{"yield":{"message":"Ship order 7?","attachments":[7]}}]]',NULL);
INSERT INTO "tasks" VALUES(6,'01a2af38-90b7-7727-98d8-213f2fd50db9',3,NULL,NULL,'queued',NULL,1798236049591,1798236049591,0,0,NULL,NULL,NULL);
CREATE TABLE workers (
  owner TEXT NOT NULL,
  file TEXT NOT NULL,
  PRIMARY KEY (owner, file)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX tasks_by_key ON tasks (idempotency) WHERE idempotency IS NOT NULL;
CREATE INDEX tasks_for_workers ON tasks (status) WHERE status IN ('queued', 'running') AND batch IS NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('batches',1);
COMMIT;
