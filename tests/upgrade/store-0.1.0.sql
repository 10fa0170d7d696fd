-- Tasks that Halo 0.1.0 ran against a scripted model. Only their folder was renamed. Never regenerate it.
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
INSERT INTO "counts" VALUES(1798563893,1,1,1798563893582);
INSERT INTO "counts" VALUES(1798563893,2,1,1798563893582);
INSERT INTO "counts" VALUES(1798563893,3,10,1798563893630);
INSERT INTO "counts" VALUES(1798563893,4,16000,1798563893630);
INSERT INTO "counts" VALUES(1798563893,5,1,1798563893605);
INSERT INTO "counts" VALUES(1798563893,6,20,1798563893630);
INSERT INTO "counts" VALUES(1798563893,7,2,1798563893630);
INSERT INTO "counts" VALUES(1798563893,8,1,1798563893605);
INSERT INTO "counts" VALUES(1798563893,9,1,1798563893605);
INSERT INTO "counts" VALUES(1798563893,10,1,1798563893630);
INSERT INTO "counts" VALUES(1798563893,11,3,1798563893646);
INSERT INTO "counts" VALUES(1798563893,12,5,1798563893646);
INSERT INTO "counts" VALUES(1798563893,13,1,1798563893646);
INSERT INTO "counts" VALUES(1798563893,14,1,1798563893646);
INSERT INTO "counts" VALUES(1798563893,15,1,1798563893646);
INSERT INTO "counts" VALUES(1798563893,16,10,1798563893646);
INSERT INTO "counts" VALUES(1798563893,17,1,1798563893646);
INSERT INTO "counts" VALUES(1798563893,18,8000,1798563893646);
INSERT INTO "counts" VALUES(1798563893,19,1,1798563893646);
INSERT INTO "counts" VALUES(1798563893,20,2,1798563893969);
INSERT INTO "counts" VALUES(1798563893,21,16000,1798563893969);
INSERT INTO "counts" VALUES(1798563893,22,20,1798563893969);
INSERT INTO "counts" VALUES(1798563893,23,10,1798563893969);
INSERT INTO "counts" VALUES(1798563894,1,1,1798563894611);
INSERT INTO "counts" VALUES(1798563894,20,1,1798563894270);
INSERT INTO "counts" VALUES(1798563894,21,8000,1798563894270);
INSERT INTO "counts" VALUES(1798563894,22,10,1798563894270);
INSERT INTO "counts" VALUES(1798563894,23,5,1798563894270);
INSERT INTO "counts" VALUES(1798563894,24,1,1798563894270);
INSERT INTO "counts" VALUES(1798563894,25,10,1798563894282);
INSERT INTO "counts" VALUES(1798563894,26,5,1798563894282);
INSERT INTO "counts" VALUES(1798563894,27,1,1798563894282);
INSERT INTO "counts" VALUES(1798563894,28,8000,1798563894282);
INSERT INTO "counts" VALUES(1798563894,29,1,1798563894326);
INSERT INTO "counts" VALUES(1798563894,30,24000,1798563894562);
INSERT INTO "counts" VALUES(1798563894,31,30,1798563894562);
INSERT INTO "counts" VALUES(1798563894,32,3,1798563894562);
INSERT INTO "counts" VALUES(1798563894,33,15,1798563894562);
INSERT INTO "counts" VALUES(1798563894,34,1,1798563894562);
INSERT INTO "counts" VALUES(1798563894,35,4,1798563894611);
INSERT INTO "counts" VALUES(1798563894,36,2,1798563894938);
INSERT INTO "counts" VALUES(1798563894,37,800018000,1798563894938);
INSERT INTO "counts" VALUES(1798563894,38,2000000,1798563894938);
INSERT INTO "counts" VALUES(1798563894,39,10,1798563894938);
INSERT INTO "counts" VALUES(1798563895,1,1,1798563895654);
INSERT INTO "counts" VALUES(1798563895,2,1,1798563895654);
INSERT INTO "counts" VALUES(1798563895,3,10,1798563895684);
INSERT INTO "counts" VALUES(1798563895,4,16000,1798563895684);
INSERT INTO "counts" VALUES(1798563895,5,1,1798563895670);
INSERT INTO "counts" VALUES(1798563895,6,20,1798563895684);
INSERT INTO "counts" VALUES(1798563895,7,2,1798563895684);
INSERT INTO "counts" VALUES(1798563895,8,1,1798563895670);
INSERT INTO "counts" VALUES(1798563895,9,1,1798563895670);
INSERT INTO "counts" VALUES(1798563895,10,1,1798563895684);
INSERT INTO "counts" VALUES(1798563895,11,3,1798563895697);
INSERT INTO "counts" VALUES(1798563895,12,5,1798563895697);
INSERT INTO "counts" VALUES(1798563895,13,1,1798563895697);
INSERT INTO "counts" VALUES(1798563895,14,1,1798563895697);
INSERT INTO "counts" VALUES(1798563895,15,1,1798563895697);
INSERT INTO "counts" VALUES(1798563895,16,10,1798563895697);
INSERT INTO "counts" VALUES(1798563895,17,1,1798563895697);
INSERT INTO "counts" VALUES(1798563895,18,8000,1798563895697);
INSERT INTO "counts" VALUES(1798563895,19,1,1798563895697);
INSERT INTO "counts" VALUES(1798563895,20,1,1798563895722);
INSERT INTO "counts" VALUES(1798563895,21,8000,1798563895722);
INSERT INTO "counts" VALUES(1798563895,22,10,1798563895722);
INSERT INTO "counts" VALUES(1798563895,23,5,1798563895722);
INSERT INTO "counts" VALUES(1798563895,34,1,1798563895595);
INSERT INTO "counts" VALUES(1798563895,36,2,1798563895534);
INSERT INTO "counts" VALUES(1798563895,37,800018000,1798563895534);
INSERT INTO "counts" VALUES(1798563895,38,2000000,1798563895534);
INSERT INTO "counts" VALUES(1798563895,39,10,1798563895534);
INSERT INTO "counts" VALUES(1798563896,1,1,1798563896502);
INSERT INTO "counts" VALUES(1798563896,20,2,1798563896322);
INSERT INTO "counts" VALUES(1798563896,21,16000,1798563896322);
INSERT INTO "counts" VALUES(1798563896,22,20,1798563896322);
INSERT INTO "counts" VALUES(1798563896,23,10,1798563896322);
INSERT INTO "counts" VALUES(1798563896,24,1,1798563896322);
INSERT INTO "counts" VALUES(1798563896,25,10,1798563896334);
INSERT INTO "counts" VALUES(1798563896,26,5,1798563896334);
INSERT INTO "counts" VALUES(1798563896,27,1,1798563896334);
INSERT INTO "counts" VALUES(1798563896,28,8000,1798563896334);
INSERT INTO "counts" VALUES(1798563896,29,1,1798563896371);
INSERT INTO "counts" VALUES(1798563896,30,16000,1798563896428);
INSERT INTO "counts" VALUES(1798563896,31,20,1798563896428);
INSERT INTO "counts" VALUES(1798563896,32,2,1798563896428);
INSERT INTO "counts" VALUES(1798563896,33,10,1798563896428);
INSERT INTO "counts" VALUES(1798563896,35,4,1798563896502);
INSERT INTO "counts" VALUES(1798563896,36,2,1798563896845);
INSERT INTO "counts" VALUES(1798563896,37,800018000,1798563896845);
INSERT INTO "counts" VALUES(1798563896,38,2000000,1798563896845);
INSERT INTO "counts" VALUES(1798563896,39,10,1798563896845);
INSERT INTO "counts" VALUES(1798563897,1,4,1798563897763);
INSERT INTO "counts" VALUES(1798563897,36,2,1798563897446);
INSERT INTO "counts" VALUES(1798563897,37,800018000,1798563897446);
INSERT INTO "counts" VALUES(1798563897,38,2000000,1798563897446);
INSERT INTO "counts" VALUES(1798563897,39,10,1798563897446);
INSERT INTO "counts" VALUES(1798563897,40,1,1798563897501);
INSERT INTO "counts" VALUES(1798563897,41,4,1798563897772);
INSERT INTO "counts" VALUES(1798563897,42,40,1798563897772);
INSERT INTO "counts" VALUES(1798563897,43,32000,1798563897772);
INSERT INTO "counts" VALUES(1798563897,44,20,1798563897772);
INSERT INTO "counts" VALUES(1798563897,45,1,1798563897631);
INSERT INTO "counts" VALUES(1798563897,46,3,1798563897772);
INSERT INTO "counts" VALUES(1798563897,47,3,1798563897772);
INSERT INTO "counts" VALUES(1798563897,48,2,1798563897763);
INSERT INTO "counts" VALUES(1798563897,49,1,1798563897772);
INSERT INTO "counts" VALUES(1798563897,50,10,1798563897789);
INSERT INTO "counts" VALUES(1798563897,51,1,1798563897789);
INSERT INTO "counts" VALUES(1798563897,52,5,1798563897789);
INSERT INTO "counts" VALUES(1798563897,53,8000,1798563897789);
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
INSERT INTO "journal" VALUES(1,1,1798563893582,0,2,'{"event":"task_started","pipeline":"Order","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":1,"time":"2026-12-29T17:04:53.579Z"}
{"event":"driver_started","step":"corrected","model":"openai/gpt-5.6-luna","agent":"Learner","driver":"openai","rules":["Repair(full)","@correct(1)"],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":2,"time":"2026-12-29T17:04:53.579Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Order/1/turn1","hash":"584cdc50b6b10c5584aa5e412ec00847","prompt":"<<wrong>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(1,2,1798563893605,15,6,'{"event":"model_replied","step":"corrected","model":"openai/gpt-5.6-luna","text":"{\"name\": \"gear\"}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":3,"time":"2026-12-29T17:04:53.601Z"}
{"event":"output.coercion.fail","step":"corrected","model":"openai/gpt-5.6-luna","reason":"$.count: expected Integer, found nothing (the field is missing)","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":4,"time":"2026-12-29T17:04:53.601Z"}
{"event":"reply_rejected","step":"corrected","model":"openai/gpt-5.6-luna","error":{"type":"SchemaValidationError","message":"the reply does not fit `Item`","issues":[{"path":"$.count","expected":"Integer","found":"nothing (the field is missing)"}]},"repair":null,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":5,"time":"2026-12-29T17:04:53.601Z"}
{"event":"call_corrected","step":"corrected","model":"openai/gpt-5.6-luna","attempt":1,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":6,"time":"2026-12-29T17:04:53.601Z"}
','{"answer":["Order/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"gear\"}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/1/turn2","hash":"3ad1c8a06796d25569320f0cd6f73801","prompt":"Your reply was refused: the reply does not fit `Item`\n- $.count: expected Integer, found nothing (the field is missing)\n\nReply again, in full, with this put right."}}
');
INSERT INTO "journal" VALUES(1,3,1798563893630,25,9,'{"event":"model_replied","step":"corrected","model":"openai/gpt-5.6-luna","text":"{\"name\": \"gear\", \"count\": 2}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":7,"time":"2026-12-29T17:04:53.622Z"}
{"event":"driver_finished","step":"corrected","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":8,"time":"2026-12-29T17:04:53.622Z"}
{"event":"driver_started","step":"repaired","model":"openai/gpt-5.6-luna","agent":"Mender","driver":"openai","rules":["Repair(full)"],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":9,"time":"2026-12-29T17:04:53.622Z"}
','{"answer":["Order/1/turn2",{"Ok":{"model":{"turn":{"text":"{\"name\": \"gear\", \"count\": 2}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/2/turn1","hash":"bce2d36000ae2635db0d8ad88b4d4a49","prompt":"<<untidy>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\n{\"name\":\"gear\",\"count\":2}"}}
');
INSERT INTO "journal" VALUES(1,4,1798563893646,34,15,'{"event":"model_replied","step":"repaired","model":"openai/gpt-5.6-luna","text":"Here it is: {\"name\": \"gear\", \"count\": \"3\",}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":10,"time":"2026-12-29T17:04:53.641Z"}
{"event":"output.coercion.success","step":"repaired","model":"openai/gpt-5.6-luna","stage":"semantic","transforms":["prose","trailing_comma","StrToInt"],"changes":[{"stage":"extract","transform":"prose","path":"$"},{"stage":"repair","transform":"trailing_comma","path":"$"},{"stage":"semantic","transform":"StrToInt","path":"$.count"}],"unlisted_changes":0,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":11,"time":"2026-12-29T17:04:53.641Z"}
{"event":"driver_finished","step":"repaired","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":12,"time":"2026-12-29T17:04:53.641Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":13,"time":"2026-12-29T17:04:53.641Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":14,"time":"2026-12-29T17:04:53.641Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":15,"time":"2026-12-29T17:04:53.641Z"}
','{"answer":["Order/2/turn1",{"Ok":{"model":{"turn":{"text":"Here it is: {\"name\": \"gear\", \"count\": \"3\",}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/3/item0/turn1","hash":"5a39a69cdca974bf85e99b1bb3a534d5","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nbolt"}}
{"request":{"key":"Order/3/item1/turn1","hash":"0acbc561ed1346c9e63b7e44d29018aa","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nnut"}}
{"request":{"key":"Order/3/item2/turn1","hash":"4c00950a2c50c0c7fe666c6f6de5ccc2","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nwasher"}}
');
INSERT INTO "journal" VALUES(1,5,1798563893670,53,17,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"washer\", \"count\": 6}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":16,"time":"2026-12-29T17:04:53.670Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":17,"time":"2026-12-29T17:04:53.670Z"}
','{"answer":["Order/3/item2/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"washer\", \"count\": 6}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(1,6,1798563893969,349,19,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"nut\", \"count\": 3}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":18,"time":"2026-12-29T17:04:53.968Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":19,"time":"2026-12-29T17:04:53.968Z"}
','{"answer":["Order/3/item1/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"nut\", \"count\": 3}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(1,7,1798563894270,644,22,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"bolt\", \"count\": 4}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":20,"time":"2026-12-29T17:04:54.266Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":21,"time":"2026-12-29T17:04:54.266Z"}
{"event":"driver_started","step":"greeting","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":22,"time":"2026-12-29T17:04:54.266Z"}
','{"answer":["Order/3/item0/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"bolt\", \"count\": 4}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/4/turn1","hash":"574a4eee37e30cf431d5d1c88bf0a21d","prompt":"<<greet>> Dear null Ada\n\nInput:\n[{\"name\":\"bolt\",\"count\":4},{\"name\":\"nut\",\"count\":3},{\"name\":\"washer\",\"count\":6}]"}}
');
INSERT INTO "journal" VALUES(1,8,1798563894282,656,24,'{"event":"model_replied","step":"greeting","model":"openai/gpt-5.6-luna","text":"Hello, Ada","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":23,"time":"2026-12-29T17:04:54.282Z"}
{"event":"driver_finished","step":"greeting","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":24,"time":"2026-12-29T17:04:54.282Z"}
','{"answer":["Order/4/turn1",{"Ok":{"model":{"turn":{"text":"Hello, Ada","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/5","hash":"8a3419299f78b5c02d965e10f66074cb"}}
');
INSERT INTO "journal" VALUES(1,9,1798563894297,666,24,'','{"answer":["Order/5",{"Ok":"elapsed"}]}
{"request":{"key":"Order/6","hash":"5d488ac3b2d28ea2e9bfedd9140a1ec6"}}
');
INSERT INTO "journal" VALUES(1,10,1798563894326,687,26,'{"event":"tool_called","step":"receipt","tool":"Ledger","method":"send","is_error":false,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":25,"time":"2026-12-29T17:04:54.326Z"}
{"event":"driver_started","step":"bought","model":"openai/gpt-5.6-luna","agent":"Buyer","driver":"openai","rules":[],"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":26,"time":"2026-12-29T17:04:54.326Z"}
','{"answer":["Order/6",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Order/7/turn1","hash":"ee5b54d951ce7dd13cc89bf38814a24e","prompt":"<<buy>>\n\nInput:\n{\"ok\":true}"}}
');
INSERT INTO "journal" VALUES(1,11,1798563894373,707,28,'{"event":"model_replied","step":"bought","model":"openai/gpt-5.6-luna","text":"","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":27,"time":"2026-12-29T17:04:54.368Z"}
{"event":"driver_tool_use","call_id":"call_get","name":"get","args":{"path":"gear"},"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":28,"time":"2026-12-29T17:04:54.368Z"}
','{"answer":["Order/7/turn1",{"Ok":{"model":{"turn":{"text":"","calls":[{"id":"call_get","name":"get","arguments":"{\"path\": \"gear\"}"}],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/7/turn1/call1","hash":"2d04f8d71313973fe046dee0c7c1a74a"}}
');
INSERT INTO "journal" VALUES(1,12,1798563894385,715,29,'{"event":"driver_tool_result","call_id":"call_get","is_error":false,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":29,"time":"2026-12-29T17:04:54.383Z"}
','{"answer":["Order/7/turn1/call1",{"Ok":{"value":{"left":7}}}]}
{"request":{"key":"Order/7/turn2","hash":"5aca7362f9bf58b72dfe22f8b0b6dbdb"}}
');
INSERT INTO "journal" VALUES(1,13,1798563894402,725,31,'{"event":"model_replied","step":"bought","model":"openai/gpt-5.6-luna","text":"","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":30,"time":"2026-12-29T17:04:54.401Z"}
{"event":"driver_tool_use","call_id":"call_Mail_post","name":"Mail_post","args":{"body":{"to":"supplier"}},"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":31,"time":"2026-12-29T17:04:54.401Z"}
','{"answer":["Order/7/turn2",{"Ok":{"model":{"turn":{"text":"","calls":[{"id":"call_Mail_post","name":"Mail_post","arguments":"{\"body\": {\"to\": \"supplier\"}}"}],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/7/turn2/call1/approval","hash":"f0c03e79d83a072b8b5f926ef608eaec"}}
');
INSERT INTO "journal" VALUES(1,14,1798563894403,725,32,'{"event":"task_paused","reason":"may `Buyer` call `Mail.post` with {\"body\":{\"to\":\"supplier\"}}?","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":32,"time":"2026-12-29T17:04:54.403Z"}
','');
INSERT INTO "journal" VALUES(1,15,1798563894505,725,33,'{"event":"answered","answer":true,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":33,"time":"2026-12-29T17:04:54.504Z"}
','{"answer":["Order/7/turn2/call1/approval",{"Ok":{"value":true}}]}
{"request":{"key":"Order/7/turn2/call1","hash":"d15a702487679b620c9ff0ddd4a6def0"}}
');
INSERT INTO "journal" VALUES(1,16,1798563894542,743,34,'{"event":"driver_tool_result","call_id":"call_Mail_post","is_error":false,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":34,"time":"2026-12-29T17:04:54.541Z"}
','{"answer":["Order/7/turn2/call1",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Order/7/turn3","hash":"e22982a0ef6761d4196cd6eff73b5845"}}
');
INSERT INTO "journal" VALUES(1,17,1798563894562,755,37,'{"event":"model_replied","step":"bought","model":"openai/gpt-5.6-luna","text":"ordered","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":35,"time":"2026-12-29T17:04:54.562Z"}
{"event":"driver_finished","step":"bought","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":36,"time":"2026-12-29T17:04:54.562Z"}
{"event":"task_completed","run":"01a2c2c3-1125-7279-9247-3ee1eec98c6f","seq":37,"time":"2026-12-29T17:04:54.562Z"}
','{"answer":["Order/7/turn3",{"Ok":{"model":{"turn":{"text":"ordered","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,1,1798563894611,0,5,'{"event":"task_started","pipeline":"Overspend","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":1,"time":"2026-12-29T17:04:54.610Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":2,"time":"2026-12-29T17:04:54.610Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":3,"time":"2026-12-29T17:04:54.610Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":4,"time":"2026-12-29T17:04:54.610Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":5,"time":"2026-12-29T17:04:54.610Z"}
','{"arguments":{}}
{"request":{"key":"Overspend/1/item0/turn1","hash":"e4019e873f2a25b23936bf0e2c9826aa","prompt":"<<dear>>\n\nInput:\na"}}
{"request":{"key":"Overspend/1/item1/turn1","hash":"1cfbd24111062117e7032e1d8dc6fa5f","prompt":"<<dear>>\n\nInput:\nb"}}
{"request":{"key":"Overspend/1/item2/turn1","hash":"aa7b54a96c8f38279c201a3ffb9b2060","prompt":"<<dear>>\n\nInput:\nc"}}
{"request":{"key":"Overspend/1/item3/turn1","hash":"a6f10726d705dd79f2e8f357c0e40208","prompt":"<<dear>>\n\nInput:\nd"}}
');
INSERT INTO "journal" VALUES(2,2,1798563894642,24,7,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"D","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":6,"time":"2026-12-29T17:04:54.638Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":7,"time":"2026-12-29T17:04:54.638Z"}
','{"answer":["Overspend/1/item3/turn1",{"Ok":{"model":{"turn":{"text":"D","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,3,1798563894938,312,9,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"B","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":8,"time":"2026-12-29T17:04:54.937Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":9,"time":"2026-12-29T17:04:54.938Z"}
','{"answer":["Overspend/1/item1/turn1",{"Ok":{"model":{"turn":{"text":"B","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,4,1798563895234,602,11,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"C","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":10,"time":"2026-12-29T17:04:55.233Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":11,"time":"2026-12-29T17:04:55.233Z"}
','{"answer":["Overspend/1/item2/turn1",{"Ok":{"model":{"turn":{"text":"C","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,5,1798563895534,894,13,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"A","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":12,"time":"2026-12-29T17:04:55.530Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":13,"time":"2026-12-29T17:04:55.530Z"}
','{"answer":["Overspend/1/item0/turn1",{"Ok":{"model":{"turn":{"text":"A","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Overspend/2","hash":"4cd0080f7ce7de8545bfc1c7cf3772ed"}}
');
INSERT INTO "journal" VALUES(2,6,1798563895535,894,14,'{"event":"task_paused","reason":"Keep them?","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":14,"time":"2026-12-29T17:04:55.534Z"}
','');
INSERT INTO "journal" VALUES(2,7,1798563895595,894,16,'{"event":"answered","answer":true,"run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":15,"time":"2026-12-29T17:04:55.595Z"}
{"event":"task_completed","run":"01a2c2c3-1545-7236-953e-52d4b35ff9da","seq":16,"time":"2026-12-29T17:04:55.595Z"}
','{"answer":["Overspend/2",{"Ok":{"value":true}}]}
');
INSERT INTO "journal" VALUES(3,1,1798563895654,0,2,'{"event":"task_started","pipeline":"Order","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":1,"time":"2026-12-29T17:04:55.651Z"}
{"event":"driver_started","step":"corrected","model":"openai/gpt-5.6-luna","agent":"Learner","driver":"openai","rules":["Repair(full)","@correct(1)"],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":2,"time":"2026-12-29T17:04:55.651Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Order/1/turn1","hash":"584cdc50b6b10c5584aa5e412ec00847","prompt":"<<wrong>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(3,2,1798563895670,9,6,'{"event":"model_replied","step":"corrected","model":"openai/gpt-5.6-luna","text":"{\"name\": \"gear\"}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":3,"time":"2026-12-29T17:04:55.668Z"}
{"event":"output.coercion.fail","step":"corrected","model":"openai/gpt-5.6-luna","reason":"$.count: expected Integer, found nothing (the field is missing)","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":4,"time":"2026-12-29T17:04:55.668Z"}
{"event":"reply_rejected","step":"corrected","model":"openai/gpt-5.6-luna","error":{"type":"SchemaValidationError","message":"the reply does not fit `Item`","issues":[{"path":"$.count","expected":"Integer","found":"nothing (the field is missing)"}]},"repair":null,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":5,"time":"2026-12-29T17:04:55.668Z"}
{"event":"call_corrected","step":"corrected","model":"openai/gpt-5.6-luna","attempt":1,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":6,"time":"2026-12-29T17:04:55.668Z"}
','{"answer":["Order/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"gear\"}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/1/turn2","hash":"3ad1c8a06796d25569320f0cd6f73801","prompt":"Your reply was refused: the reply does not fit `Item`\n- $.count: expected Integer, found nothing (the field is missing)\n\nReply again, in full, with this put right."}}
');
INSERT INTO "journal" VALUES(3,3,1798563895684,15,9,'{"event":"model_replied","step":"corrected","model":"openai/gpt-5.6-luna","text":"{\"name\": \"gear\", \"count\": 2}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":7,"time":"2026-12-29T17:04:55.680Z"}
{"event":"driver_finished","step":"corrected","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":8,"time":"2026-12-29T17:04:55.680Z"}
{"event":"driver_started","step":"repaired","model":"openai/gpt-5.6-luna","agent":"Mender","driver":"openai","rules":["Repair(full)"],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":9,"time":"2026-12-29T17:04:55.680Z"}
','{"answer":["Order/1/turn2",{"Ok":{"model":{"turn":{"text":"{\"name\": \"gear\", \"count\": 2}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/2/turn1","hash":"bce2d36000ae2635db0d8ad88b4d4a49","prompt":"<<untidy>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\n{\"name\":\"gear\",\"count\":2}"}}
');
INSERT INTO "journal" VALUES(3,4,1798563895697,25,15,'{"event":"model_replied","step":"repaired","model":"openai/gpt-5.6-luna","text":"Here it is: {\"name\": \"gear\", \"count\": \"3\",}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":10,"time":"2026-12-29T17:04:55.696Z"}
{"event":"output.coercion.success","step":"repaired","model":"openai/gpt-5.6-luna","stage":"semantic","transforms":["prose","trailing_comma","StrToInt"],"changes":[{"stage":"extract","transform":"prose","path":"$"},{"stage":"repair","transform":"trailing_comma","path":"$"},{"stage":"semantic","transform":"StrToInt","path":"$.count"}],"unlisted_changes":0,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":11,"time":"2026-12-29T17:04:55.696Z"}
{"event":"driver_finished","step":"repaired","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":12,"time":"2026-12-29T17:04:55.696Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":13,"time":"2026-12-29T17:04:55.696Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":14,"time":"2026-12-29T17:04:55.696Z"}
{"event":"driver_started","step":"parts","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":15,"time":"2026-12-29T17:04:55.697Z"}
','{"answer":["Order/2/turn1",{"Ok":{"model":{"turn":{"text":"Here it is: {\"name\": \"gear\", \"count\": \"3\",}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/3/item0/turn1","hash":"5a39a69cdca974bf85e99b1bb3a534d5","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nbolt"}}
{"request":{"key":"Order/3/item1/turn1","hash":"0acbc561ed1346c9e63b7e44d29018aa","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nnut"}}
{"request":{"key":"Order/3/item2/turn1","hash":"4c00950a2c50c0c7fe666c6f6de5ccc2","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nwasher"}}
');
INSERT INTO "journal" VALUES(3,5,1798563895722,44,17,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"washer\", \"count\": 6}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":16,"time":"2026-12-29T17:04:55.718Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":17,"time":"2026-12-29T17:04:55.718Z"}
','{"answer":["Order/3/item2/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"washer\", \"count\": 6}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(3,6,1798563896018,338,19,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"nut\", \"count\": 3}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":18,"time":"2026-12-29T17:04:56.017Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":19,"time":"2026-12-29T17:04:56.017Z"}
','{"answer":["Order/3/item1/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"nut\", \"count\": 3}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(3,7,1798563896322,640,22,'{"event":"model_replied","step":"parts","model":"openai/gpt-5.6-luna","text":"{\"name\": \"bolt\", \"count\": 4}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":20,"time":"2026-12-29T17:04:56.322Z"}
{"event":"driver_finished","step":"parts","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":21,"time":"2026-12-29T17:04:56.322Z"}
{"event":"driver_started","step":"greeting","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":22,"time":"2026-12-29T17:04:56.322Z"}
','{"answer":["Order/3/item0/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"bolt\", \"count\": 4}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/4/turn1","hash":"574a4eee37e30cf431d5d1c88bf0a21d","prompt":"<<greet>> Dear null Ada\n\nInput:\n[{\"name\":\"bolt\",\"count\":4},{\"name\":\"nut\",\"count\":3},{\"name\":\"washer\",\"count\":6}]"}}
');
INSERT INTO "journal" VALUES(3,8,1798563896334,651,24,'{"event":"model_replied","step":"greeting","model":"openai/gpt-5.6-luna","text":"Hello, Ada","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":23,"time":"2026-12-29T17:04:56.334Z"}
{"event":"driver_finished","step":"greeting","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":24,"time":"2026-12-29T17:04:56.334Z"}
','{"answer":["Order/4/turn1",{"Ok":{"model":{"turn":{"text":"Hello, Ada","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/5","hash":"8a3419299f78b5c02d965e10f66074cb"}}
');
INSERT INTO "journal" VALUES(3,9,1798563896350,666,24,'','{"answer":["Order/5",{"Ok":"elapsed"}]}
{"request":{"key":"Order/6","hash":"5d488ac3b2d28ea2e9bfedd9140a1ec6"}}
');
INSERT INTO "journal" VALUES(3,10,1798563896371,678,26,'{"event":"tool_called","step":"receipt","tool":"Ledger","method":"send","is_error":false,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":25,"time":"2026-12-29T17:04:56.371Z"}
{"event":"driver_started","step":"bought","model":"openai/gpt-5.6-luna","agent":"Buyer","driver":"openai","rules":[],"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":26,"time":"2026-12-29T17:04:56.371Z"}
','{"answer":["Order/6",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Order/7/turn1","hash":"ee5b54d951ce7dd13cc89bf38814a24e","prompt":"<<buy>>\n\nInput:\n{\"ok\":true}"}}
');
INSERT INTO "journal" VALUES(3,11,1798563896401,689,28,'{"event":"model_replied","step":"bought","model":"openai/gpt-5.6-luna","text":"","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":27,"time":"2026-12-29T17:04:56.401Z"}
{"event":"driver_tool_use","call_id":"call_get","name":"get","args":{"path":"gear"},"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":28,"time":"2026-12-29T17:04:56.401Z"}
','{"answer":["Order/7/turn1",{"Ok":{"model":{"turn":{"text":"","calls":[{"id":"call_get","name":"get","arguments":"{\"path\": \"gear\"}"}],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/7/turn1/call1","hash":"2d04f8d71313973fe046dee0c7c1a74a"}}
');
INSERT INTO "journal" VALUES(3,12,1798563896414,699,29,'{"event":"driver_tool_result","call_id":"call_get","is_error":false,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":29,"time":"2026-12-29T17:04:56.413Z"}
','{"answer":["Order/7/turn1/call1",{"Ok":{"value":{"left":7}}}]}
{"request":{"key":"Order/7/turn2","hash":"5aca7362f9bf58b72dfe22f8b0b6dbdb"}}
');
INSERT INTO "journal" VALUES(3,13,1798563896428,712,31,'{"event":"model_replied","step":"bought","model":"openai/gpt-5.6-luna","text":"","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":30,"time":"2026-12-29T17:04:56.428Z"}
{"event":"driver_tool_use","call_id":"call_Mail_post","name":"Mail_post","args":{"body":{"to":"supplier"}},"run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":31,"time":"2026-12-29T17:04:56.428Z"}
','{"answer":["Order/7/turn2",{"Ok":{"model":{"turn":{"text":"","calls":[{"id":"call_Mail_post","name":"Mail_post","arguments":"{\"body\": {\"to\": \"supplier\"}}"}],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Order/7/turn2/call1/approval","hash":"f0c03e79d83a072b8b5f926ef608eaec"}}
');
INSERT INTO "journal" VALUES(3,14,1798563896430,712,32,'{"event":"task_paused","reason":"may `Buyer` call `Mail.post` with {\"body\":{\"to\":\"supplier\"}}?","run":"01a2c2c3-1955-70ee-92ae-5e471a503ba8","seq":32,"time":"2026-12-29T17:04:56.429Z"}
','');
INSERT INTO "journal" VALUES(4,1,1798563896502,0,5,'{"event":"task_started","pipeline":"Overspend","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":1,"time":"2026-12-29T17:04:56.502Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":2,"time":"2026-12-29T17:04:56.502Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":3,"time":"2026-12-29T17:04:56.502Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":4,"time":"2026-12-29T17:04:56.502Z"}
{"event":"driver_started","step":"words","model":"openai/gpt-5.6-luna","agent":"Miser","driver":"openai","rules":[],"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":5,"time":"2026-12-29T17:04:56.502Z"}
','{"arguments":{}}
{"request":{"key":"Overspend/1/item0/turn1","hash":"e4019e873f2a25b23936bf0e2c9826aa","prompt":"<<dear>>\n\nInput:\na"}}
{"request":{"key":"Overspend/1/item1/turn1","hash":"1cfbd24111062117e7032e1d8dc6fa5f","prompt":"<<dear>>\n\nInput:\nb"}}
{"request":{"key":"Overspend/1/item2/turn1","hash":"aa7b54a96c8f38279c201a3ffb9b2060","prompt":"<<dear>>\n\nInput:\nc"}}
{"request":{"key":"Overspend/1/item3/turn1","hash":"a6f10726d705dd79f2e8f357c0e40208","prompt":"<<dear>>\n\nInput:\nd"}}
');
INSERT INTO "journal" VALUES(4,2,1798563896546,23,7,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"D","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":6,"time":"2026-12-29T17:04:56.546Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":7,"time":"2026-12-29T17:04:56.546Z"}
','{"answer":["Overspend/1/item3/turn1",{"Ok":{"model":{"turn":{"text":"D","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(4,3,1798563896845,317,9,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"B","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":8,"time":"2026-12-29T17:04:56.842Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":9,"time":"2026-12-29T17:04:56.842Z"}
','{"answer":["Overspend/1/item1/turn1",{"Ok":{"model":{"turn":{"text":"B","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(4,4,1798563897145,614,11,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"C","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":10,"time":"2026-12-29T17:04:57.143Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":11,"time":"2026-12-29T17:04:57.143Z"}
','{"answer":["Overspend/1/item2/turn1",{"Ok":{"model":{"turn":{"text":"C","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(4,5,1798563897446,908,13,'{"event":"model_replied","step":"words","model":"openai/gpt-5.6-luna","text":"A","input_tokens":1000000,"output_tokens":5,"cost":0.400009,"run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":12,"time":"2026-12-29T17:04:57.441Z"}
{"event":"driver_finished","step":"words","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":13,"time":"2026-12-29T17:04:57.441Z"}
','{"answer":["Overspend/1/item0/turn1",{"Ok":{"model":{"turn":{"text":"A","calls":[],"echo":null},"usage":{"input_tokens":1000000,"output_tokens":5,"cost":0.400009},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Overspend/2","hash":"4cd0080f7ce7de8545bfc1c7cf3772ed"}}
');
INSERT INTO "journal" VALUES(4,6,1798563897446,908,14,'{"event":"task_paused","reason":"Keep them?","run":"01a2c2c3-1cb2-7578-838a-6c4b1a8f365d","seq":14,"time":"2026-12-29T17:04:57.446Z"}
','');
INSERT INTO "journal" VALUES(5,1,1798563897501,0,2,'{"event":"task_started","pipeline":"Book","run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":1,"time":"2026-12-29T17:04:57.499Z"}
{"event":"driver_started","step":"item","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":2,"time":"2026-12-29T17:04:57.500Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Book/1/turn1","hash":"582a3c603e7259197d209391b0c54872","prompt":"<<item>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(5,2,1798563897522,16,4,'{"event":"model_replied","step":"item","model":"openai/gpt-5.6-luna","text":"{\"name\": \"Ada\", \"count\": 3}","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":3,"time":"2026-12-29T17:04:57.520Z"}
{"event":"driver_finished","step":"item","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":4,"time":"2026-12-29T17:04:57.520Z"}
','{"answer":["Book/1/turn1",{"Ok":{"model":{"turn":{"text":"{\"name\": \"Ada\", \"count\": 3}","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Book/2","hash":"662e1c635890927c10689017f8686962"}}
');
INSERT INTO "journal" VALUES(5,3,1798563897556,33,5,'{"event":"tool_called","step":"Ledger.send","tool":"Ledger","method":"send","is_error":false,"run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":5,"time":"2026-12-29T17:04:57.555Z"}
','{"answer":["Book/2",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Book/3","hash":"f3955ece89e24d0da193349e861343cc"}}
');
INSERT INTO "journal" VALUES(5,4,1798563897558,33,6,'{"event":"task_paused","reason":"Close the books?","run":"01a2c2c3-2090-7755-8ec8-430d34094e0f","seq":6,"time":"2026-12-29T17:04:57.558Z"}
','');
INSERT INTO "journal" VALUES(6,1,1798563897631,0,2,'{"event":"task_started","pipeline":"Refused","run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":1,"time":"2026-12-29T17:04:57.630Z"}
{"event":"driver_started","step":"item","model":"openai/gpt-5.6-luna","agent":"Mender","driver":"openai","rules":["Repair(full)"],"run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":2,"time":"2026-12-29T17:04:57.630Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Refused/1/turn1","hash":"5e61cc62a22e4494c5434dcc70ece3eb","prompt":"<<example>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(6,2,1798563897650,6,5,'{"event":"model_replied","step":"item","model":"openai/gpt-5.6-luna","text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":3,"time":"2026-12-29T17:04:57.645Z"}
{"event":"output.coercion.success","step":"item","model":"openai/gpt-5.6-luna","stage":"extract","transforms":["prose"],"changes":[{"stage":"extract","transform":"prose","path":"$"}],"unlisted_changes":0,"run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":4,"time":"2026-12-29T17:04:57.645Z"}
{"event":"driver_finished","step":"item","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":5,"time":"2026-12-29T17:04:57.645Z"}
','{"answer":["Refused/1/turn1",{"Ok":{"model":{"turn":{"text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Refused/2","hash":"389230a885b73eba341284e73d31bb4b"}}
');
INSERT INTO "journal" VALUES(6,3,1798563897668,17,6,'{"event":"tool_called","step":"Ledger.send","tool":"Ledger","method":"send","is_error":false,"run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":6,"time":"2026-12-29T17:04:57.667Z"}
','{"answer":["Refused/2",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Refused/3","hash":"f3955ece89e24d0da193349e861343cc"}}
');
INSERT INTO "journal" VALUES(6,4,1798563897669,17,7,'{"event":"task_paused","reason":"Close the books?","run":"01a2c2c3-210e-7356-b367-0278507d0548","seq":7,"time":"2026-12-29T17:04:57.669Z"}
','');
INSERT INTO "journal" VALUES(7,1,1798563897704,0,2,'{"event":"task_started","pipeline":"Corrected","run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":1,"time":"2026-12-29T17:04:57.704Z"}
{"event":"driver_started","step":"item","model":"openai/gpt-5.6-luna","agent":"Learner","driver":"openai","rules":["Repair(full)","@correct(1)"],"run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":2,"time":"2026-12-29T17:04:57.704Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Corrected/1/turn1","hash":"5e61cc62a22e4494c5434dcc70ece3eb","prompt":"<<example>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(7,2,1798563897714,6,5,'{"event":"model_replied","step":"item","model":"openai/gpt-5.6-luna","text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":3,"time":"2026-12-29T17:04:57.713Z"}
{"event":"output.coercion.success","step":"item","model":"openai/gpt-5.6-luna","stage":"extract","transforms":["prose"],"changes":[{"stage":"extract","transform":"prose","path":"$"}],"unlisted_changes":0,"run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":4,"time":"2026-12-29T17:04:57.713Z"}
{"event":"driver_finished","step":"item","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":5,"time":"2026-12-29T17:04:57.713Z"}
','{"answer":["Corrected/1/turn1",{"Ok":{"model":{"turn":{"text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Corrected/2","hash":"389230a885b73eba341284e73d31bb4b"}}
');
INSERT INTO "journal" VALUES(7,3,1798563897733,18,6,'{"event":"tool_called","step":"Ledger.send","tool":"Ledger","method":"send","is_error":false,"run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":6,"time":"2026-12-29T17:04:57.732Z"}
','{"answer":["Corrected/2",{"Ok":{"value":{"ok":true}}}]}
{"request":{"key":"Corrected/3","hash":"f3955ece89e24d0da193349e861343cc"}}
');
INSERT INTO "journal" VALUES(7,4,1798563897733,18,7,'{"event":"task_paused","reason":"Close the books?","run":"01a2c2c3-2162-71f0-8842-8fd5b3528992","seq":7,"time":"2026-12-29T17:04:57.733Z"}
','');
INSERT INTO "journal" VALUES(8,1,1798563897763,0,2,'{"event":"task_started","pipeline":"Described","run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":1,"time":"2026-12-29T17:04:57.763Z"}
{"event":"driver_started","step":"item","model":"openai/gpt-5.6-luna","agent":"Learner","driver":"openai","rules":["Repair(full)","@correct(1)"],"run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":2,"time":"2026-12-29T17:04:57.763Z"}
','{"arguments":{"name":"Ada"}}
{"request":{"key":"Described/1/turn1","hash":"5e61cc62a22e4494c5434dcc70ece3eb","prompt":"<<example>>\n\nReply with JSON of this shape, and nothing else:\n{\n  \"name\": string,\n  \"count\": integer\n}\n\nInput:\nAda"}}
');
INSERT INTO "journal" VALUES(8,2,1798563897772,5,6,'{"event":"model_replied","step":"item","model":"openai/gpt-5.6-luna","text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":3,"time":"2026-12-29T17:04:57.771Z"}
{"event":"output.coercion.success","step":"item","model":"openai/gpt-5.6-luna","stage":"extract","transforms":["prose"],"changes":[{"stage":"extract","transform":"prose","path":"$"}],"unlisted_changes":0,"run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":4,"time":"2026-12-29T17:04:57.771Z"}
{"event":"driver_finished","step":"item","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":5,"time":"2026-12-29T17:04:57.771Z"}
{"event":"driver_started","step":"text","model":"openai/gpt-5.6-luna","agent":"Plain","driver":"openai","rules":[],"run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":6,"time":"2026-12-29T17:04:57.771Z"}
','{"answer":["Described/1/turn1",{"Ok":{"model":{"turn":{"text":"I cannot find an item in this text. A valid answer would look like {\"name\": \"sample\", \"count\": 1}.","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Described/2/turn1","hash":"35dea98edd30587339fba5d265e5847e","prompt":"<<describe>>\n\nInput:\n{\"name\":\"sample\",\"count\":1}"}}
');
INSERT INTO "journal" VALUES(8,3,1798563897789,21,8,'{"event":"model_replied","step":"text","model":"openai/gpt-5.6-luna","text":"one sample","input_tokens":10,"output_tokens":5,"cost":8e-6,"run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":7,"time":"2026-12-29T17:04:57.789Z"}
{"event":"driver_finished","step":"text","model":"openai/gpt-5.6-luna","outcome":"success","run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":8,"time":"2026-12-29T17:04:57.789Z"}
','{"answer":["Described/2/turn1",{"Ok":{"model":{"turn":{"text":"one sample","calls":[],"echo":null},"usage":{"input_tokens":10,"output_tokens":5,"cost":8e-6},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Described/3","hash":"73a86d11c4306c2a177afd5ebdc7ffea"}}
');
INSERT INTO "journal" VALUES(8,4,1798563897790,21,9,'{"event":"task_paused","reason":"Publish one sample?","run":"01a2c2c3-219c-73e8-afa0-06850ca61cd3","seq":9,"time":"2026-12-29T17:04:57.790Z"}
','');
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
INSERT INTO "series" VALUES(1,'/shop/main.halo','','','run','');
INSERT INTO "series" VALUES(2,'/shop/main.halo','corrected','openai/gpt-5.6-luna','call','Repair(full)
@correct(1)');
INSERT INTO "series" VALUES(3,'/shop/main.halo','corrected','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(4,'/shop/main.halo','corrected','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(5,'/shop/main.halo','corrected','openai/gpt-5.6-luna','rejection','');
INSERT INTO "series" VALUES(6,'/shop/main.halo','corrected','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(7,'/shop/main.halo','corrected','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(8,'/shop/main.halo','corrected','openai/gpt-5.6-luna','coercion_failure','');
INSERT INTO "series" VALUES(9,'/shop/main.halo','corrected','openai/gpt-5.6-luna','correction','');
INSERT INTO "series" VALUES(10,'/shop/main.halo','repaired','openai/gpt-5.6-luna','call','Repair(full)');
INSERT INTO "series" VALUES(11,'/shop/main.halo','parts','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(12,'/shop/main.halo','repaired','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(13,'/shop/main.halo','repaired','openai/gpt-5.6-luna','transform','StrToInt');
INSERT INTO "series" VALUES(14,'/shop/main.halo','repaired','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(15,'/shop/main.halo','repaired','openai/gpt-5.6-luna','transform','trailing_comma');
INSERT INTO "series" VALUES(16,'/shop/main.halo','repaired','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(17,'/shop/main.halo','repaired','openai/gpt-5.6-luna','transform','prose');
INSERT INTO "series" VALUES(18,'/shop/main.halo','repaired','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(19,'/shop/main.halo','repaired','openai/gpt-5.6-luna','coercion','semantic');
INSERT INTO "series" VALUES(20,'/shop/main.halo','parts','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(21,'/shop/main.halo','parts','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(22,'/shop/main.halo','parts','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(23,'/shop/main.halo','parts','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(24,'/shop/main.halo','greeting','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(25,'/shop/main.halo','greeting','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(26,'/shop/main.halo','greeting','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(27,'/shop/main.halo','greeting','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(28,'/shop/main.halo','greeting','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(29,'/shop/main.halo','bought','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(30,'/shop/main.halo','bought','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(31,'/shop/main.halo','bought','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(32,'/shop/main.halo','bought','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(33,'/shop/main.halo','bought','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(34,'/shop/main.halo','','','ending','completed');
INSERT INTO "series" VALUES(35,'/shop/main.halo','words','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(36,'/shop/main.halo','words','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(37,'/shop/main.halo','words','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(38,'/shop/main.halo','words','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(39,'/shop/main.halo','words','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(40,'/shop/main.halo','item','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(41,'/shop/main.halo','item','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(42,'/shop/main.halo','item','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(43,'/shop/main.halo','item','openai/gpt-5.6-luna','cost','');
INSERT INTO "series" VALUES(44,'/shop/main.halo','item','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(45,'/shop/main.halo','item','openai/gpt-5.6-luna','call','Repair(full)');
INSERT INTO "series" VALUES(46,'/shop/main.halo','item','openai/gpt-5.6-luna','coercion','extract');
INSERT INTO "series" VALUES(47,'/shop/main.halo','item','openai/gpt-5.6-luna','transform','prose');
INSERT INTO "series" VALUES(48,'/shop/main.halo','item','openai/gpt-5.6-luna','call','Repair(full)
@correct(1)');
INSERT INTO "series" VALUES(49,'/shop/main.halo','text','openai/gpt-5.6-luna','call','');
INSERT INTO "series" VALUES(50,'/shop/main.halo','text','openai/gpt-5.6-luna','input_tokens','');
INSERT INTO "series" VALUES(51,'/shop/main.halo','text','openai/gpt-5.6-luna','reply','');
INSERT INTO "series" VALUES(52,'/shop/main.halo','text','openai/gpt-5.6-luna','output_tokens','');
INSERT INTO "series" VALUES(53,'/shop/main.halo','text','openai/gpt-5.6-luna','cost','');
CREATE TABLE setups (
  id INTEGER PRIMARY KEY,
  digest BLOB NOT NULL UNIQUE,
  sources BLOB NOT NULL,
  file TEXT NOT NULL,
  pipeline TEXT NOT NULL,
  pipeline_index INTEGER NOT NULL,
  models TEXT NOT NULL
) STRICT;
INSERT INTO "setups" VALUES(1,X'FDD3D3554D492274D3165541AF11D7C7',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Order',0,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(2,X'F3E6DF8CDB0C2955A040F049513DEA50',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Overspend',1,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(3,X'DD30F6B209D3F220ADD67849127DE9C9',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Book',2,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(4,X'CBF717D73EBA58BA7E395A2100544930',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Refused',3,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(5,X'C8004C6E4D5E473DECF88A6317000FB6',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Corrected',4,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(6,X'C22A0F825A9326C1412103CFE383FFFF',X'2A3E2E36FA4DDE25E71C92DCC623BCA8','/shop/main.halo','Described',5,'[{"id":"openai/gpt-5.6-luna","provider":"openai","name":"gpt-5.6-luna","kind":"api","priced":true}]');
CREATE TABLE sources (
  digest BLOB NOT NULL UNIQUE,
  files TEXT NOT NULL
) STRICT;
INSERT INTO "sources" VALUES(X'2A3E2E36FA4DDE25E71C92DCC623BCA8','[{"path":"/shop/main.halo","text":"schema Item { name: String, count: Integer }\n\ntool Stock : REST(Env.HOOK)\ntool Ledger : POST(Env.HOOK)\ntool Mail : POST(Env.HOOK)\n\npolicy Mend: Repair(full)\npolicy Careful: ApproveTools(\"Mail.post\")\npolicy Thrifty: MaxSpend(0.30)\n\nagent Plain [openai/gpt-5.6-luna]\nagent Mender [openai/gpt-5.6-luna] requires Mend\n@correct(1)\nagent Learner [openai/gpt-5.6-luna] requires Mend\nagent Buyer [openai/gpt-5.6-luna] equips Stock, Mail requires Careful\nagent Miser [openai/gpt-5.6-luna] requires Thrifty\n\npipeline Order(name: String, title: String?):\n  name\n    |> Learner.prompt(\"<<wrong>>\") as corrected: Item\n    |> Mender.prompt(\"<<untidy>>\") as repaired: Item\n    |* each(part in [\"bolt\", \"nut\", \"washer\"]) => Plain.prompt(\"<<item>>\") as parts: Array<Item>\n    |> Plain.prompt(\"<<greet>> Dear {{title}} {{name}}\") as greeting: String\n    |> System.Sleep(10ms)\n    |> Ledger.send(item: corrected.name, count: repaired.count) as receipt\n    |> Buyer.prompt(\"<<buy>>\", tools: [Stock, Mail]) as bought: String\n    |> System.Value({ corrected: corrected, repaired: repaired, parts: parts, greeting: greeting, receipt: receipt, bought: bought })\n\npipeline Overspend():\n  [\"a\", \"b\", \"c\", \"d\"] |* each(word in current) => Miser.prompt(\"<<dear>>\") as words: Array<String>\n    |! yield(\"Keep them?\")\n\npipeline Book(name: String):\n  name |> Plain.prompt(\"<<item>>\") as item: Item |> Ledger.send(count: item.count) |! yield(\"Close the books?\")\n\npipeline Refused(name: String):\n  name |> Mender.prompt(\"<<example>>\") as item: Item |> Ledger.send(count: item.count) |! yield(\"Close the books?\")\n\npipeline Corrected(name: String):\n  name |> Learner.prompt(\"<<example>>\") as item: Item |> Ledger.send(count: item.count) |! yield(\"Close the books?\")\n    |> System.Value(item)\n\npipeline Described(name: String):\n  name |> Learner.prompt(\"<<example>>\") as item: Item |> Plain.prompt(\"<<describe>>\") as text: String\n    |! yield(\"Publish {{text}}?\")\n","imports":[]}]');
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
INSERT INTO "tasks" VALUES(1,'01a2c2c3-1125-7279-9247-3ee1eec98c6f',1,NULL,NULL,'completed',NULL,1798563893582,1798563894562,100,50,8.0e-05,NULL,'{"completed":{"corrected":{"name":"gear","count":2},"repaired":{"name":"gear","count":3},"parts":[{"name":"bolt","count":4},{"name":"nut","count":3},{"name":"washer","count":6}],"greeting":"Hello, Ada","receipt":{"ok":true},"bought":"ordered"}}');
INSERT INTO "tasks" VALUES(2,'01a2c2c3-1545-7236-953e-52d4b35ff9da',2,NULL,NULL,'completed',NULL,1798563894611,1798563895595,4000000,20,1.600036,NULL,'{"completed":["A","B","C","D"]}');
INSERT INTO "tasks" VALUES(3,'01a2c2c3-1955-70ee-92ae-5e471a503ba8',1,NULL,NULL,'paused',NULL,1798563895654,1798563896430,90,45,7.2e-05,'[["Order/7/turn2/call1/approval",{"approval":{"agent":"Buyer","tool":"Mail.post","args":{"body":{"to":"supplier"}}}}]]',NULL);
INSERT INTO "tasks" VALUES(4,'01a2c2c3-1cb2-7578-838a-6c4b1a8f365d',2,NULL,NULL,'paused',NULL,1798563896502,1798563897446,4000000,20,1.600036,'[["Overspend/2",{"yield":{"message":"Keep them?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(5,'01a2c2c3-2090-7755-8ec8-430d34094e0f',3,NULL,NULL,'paused',NULL,1798563897501,1798563897558,10,5,8.0e-06,'[["Book/3",{"yield":{"message":"Close the books?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(6,'01a2c2c3-210e-7356-b367-0278507d0548',4,NULL,NULL,'paused',NULL,1798563897631,1798563897669,10,5,8.0e-06,'[["Refused/3",{"yield":{"message":"Close the books?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(7,'01a2c2c3-2162-71f0-8842-8fd5b3528992',5,NULL,NULL,'paused',NULL,1798563897704,1798563897733,10,5,8.0e-06,'[["Corrected/3",{"yield":{"message":"Close the books?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(8,'01a2c2c3-219c-73e8-afa0-06850ca61cd3',6,NULL,NULL,'paused',NULL,1798563897763,1798563897790,20,10,1.6e-05,'[["Described/3",{"yield":{"message":"Publish one sample?","attachments":[]}}]]',NULL);
CREATE TABLE workers (
  owner TEXT NOT NULL,
  file TEXT NOT NULL,
  PRIMARY KEY (owner, file)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX tasks_by_key ON tasks (idempotency) WHERE idempotency IS NOT NULL;
CREATE INDEX tasks_for_workers ON tasks (status) WHERE status IN ('queued', 'running') AND batch IS NULL;
DELETE FROM "sqlite_sequence";
COMMIT;
