-- Rows that release 0.1.0 stored, when `each` made all its calls whatever they cost or gave. Only the folder was renamed.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
INSERT INTO "journal" VALUES(1,1,1798563923726,0,2,'{"event":"task_started","pipeline":"List","run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":1,"time":"2026-12-29T17:05:23.723Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":2,"time":"2026-12-29T17:05:23.723Z"}
','{"arguments":{"xs":["wrong","b","c"]}}
{"request":{"key":"List/1/item0/turn1","hash":"cb0e046951a3ddaa033768642aae172b","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nwrong"}}
');
INSERT INTO "journal" VALUES(1,2,1798563923736,7,5,'{"event":"model_replied","step":"all","model":"openai/test","text":"{}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":3,"time":"2026-12-29T17:05:23.735Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":4,"time":"2026-12-29T17:05:23.736Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":5,"time":"2026-12-29T17:05:23.736Z"}
','{"answer":["List/1/item0/turn1",{"Ok":{"model":{"turn":{"text":"{}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"List/1/item1/turn1","hash":"780969802f0417be27985bf4a5ccc546","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nb"}}
');
INSERT INTO "journal" VALUES(1,3,1798563923745,14,8,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":6,"time":"2026-12-29T17:05:23.743Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":7,"time":"2026-12-29T17:05:23.743Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":8,"time":"2026-12-29T17:05:23.743Z"}
','{"answer":["List/1/item1/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"List/1/item2/turn1","hash":"283536e2fb448d94cb9c921ea7170f9d","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nc"}}
');
INSERT INTO "journal" VALUES(1,4,1798563923757,18,11,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":9,"time":"2026-12-29T17:05:23.750Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":10,"time":"2026-12-29T17:05:23.750Z"}
{"event":"task_failed","error":{"type":"SchemaValidationError","message":"this value is not a valid `Array<S>`","issues":[{"path":"$[0].n","expected":"Integer","found":"nothing (the field is missing)"}]},"run":"01a2c2c3-86e7-773c-931e-223c6b25c091","seq":11,"time":"2026-12-29T17:05:23.750Z"}
','{"answer":["List/1/item2/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(2,1,1798563923791,0,2,'{"event":"task_started","pipeline":"Caught","run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":1,"time":"2026-12-29T17:05:23.791Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":2,"time":"2026-12-29T17:05:23.791Z"}
','{"arguments":{"xs":["wrong","b","c"]}}
{"request":{"key":"Caught/1/List/1/item0/turn1","hash":"cb0e046951a3ddaa033768642aae172b","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nwrong"}}
');
INSERT INTO "journal" VALUES(2,2,1798563923801,8,5,'{"event":"model_replied","step":"all","model":"openai/test","text":"{}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":3,"time":"2026-12-29T17:05:23.801Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":4,"time":"2026-12-29T17:05:23.801Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":5,"time":"2026-12-29T17:05:23.801Z"}
','{"answer":["Caught/1/List/1/item0/turn1",{"Ok":{"model":{"turn":{"text":"{}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Caught/1/List/1/item1/turn1","hash":"780969802f0417be27985bf4a5ccc546","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nb"}}
');
INSERT INTO "journal" VALUES(2,3,1798563923809,14,8,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":6,"time":"2026-12-29T17:05:23.808Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":7,"time":"2026-12-29T17:05:23.808Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"A","driver":"openai","rules":[],"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":8,"time":"2026-12-29T17:05:23.808Z"}
','{"answer":["Caught/1/List/1/item1/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Caught/1/List/1/item2/turn1","hash":"283536e2fb448d94cb9c921ea7170f9d","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nc"}}
');
INSERT INTO "journal" VALUES(2,4,1798563923817,21,11,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":9,"time":"2026-12-29T17:05:23.816Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":10,"time":"2026-12-29T17:05:23.816Z"}
{"event":"step_caught","error":{"type":"SchemaValidationError","message":"this value is not a valid `Array<S>`","issues":[{"path":"$[0].n","expected":"Integer","found":"nothing (the field is missing)"}]},"run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":11,"time":"2026-12-29T17:05:23.816Z"}
','{"answer":["Caught/1/List/1/item2/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Caught/2","hash":"68d5fee370dbf56d2a731c5739eff7f5"}}
');
INSERT INTO "journal" VALUES(2,5,1798563923817,21,12,'{"event":"task_paused","reason":"Go on?","run":"01a2c2c3-874a-76a2-b437-5ca1838ffb34","seq":12,"time":"2026-12-29T17:05:23.817Z"}
','');
INSERT INTO "journal" VALUES(3,1,1798563923843,0,4,'{"event":"task_started","pipeline":"Capped","run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":1,"time":"2026-12-29T17:05:23.843Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"B","driver":"openai","rules":[],"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":2,"time":"2026-12-29T17:05:23.843Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"B","driver":"openai","rules":[],"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":3,"time":"2026-12-29T17:05:23.843Z"}
{"event":"driver_started","step":"all","model":"openai/test","agent":"B","driver":"openai","rules":[],"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":4,"time":"2026-12-29T17:05:23.843Z"}
','{"arguments":{"xs":["a","b","c"]}}
{"request":{"key":"Capped/1/item0/turn1","hash":"fe3a3494a7896ca9a97f0fe1b22aad25","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\na"}}
{"request":{"key":"Capped/1/item1/turn1","hash":"780969802f0417be27985bf4a5ccc546","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nb"}}
{"request":{"key":"Capped/1/item2/turn1","hash":"283536e2fb448d94cb9c921ea7170f9d","prompt":"Task: a\n\nReply with JSON of this shape, and nothing else:\n{\n  \"n\": integer\n}\n\nInput:\nc"}}
');
INSERT INTO "journal" VALUES(3,2,1798563923855,10,6,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":5,"time":"2026-12-29T17:05:23.855Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":6,"time":"2026-12-29T17:05:23.855Z"}
','{"answer":["Capped/1/item0/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(3,3,1798563923861,10,8,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":7,"time":"2026-12-29T17:05:23.856Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":8,"time":"2026-12-29T17:05:23.856Z"}
','{"answer":["Capped/1/item1/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
');
INSERT INTO "journal" VALUES(3,4,1798563923862,10,10,'{"event":"model_replied","step":"all","model":"openai/test","text":"{\"n\": 1}","input_tokens":1,"output_tokens":25,"cost":0.25,"run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":9,"time":"2026-12-29T17:05:23.862Z"}
{"event":"driver_finished","step":"all","model":"openai/test","outcome":"success","run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":10,"time":"2026-12-29T17:05:23.862Z"}
','{"answer":["Capped/1/item2/turn1",{"Ok":{"model":{"turn":{"text":"{\"n\": 1}","calls":[],"echo":null},"usage":{"input_tokens":1,"output_tokens":25,"cost":0.25},"skipped":[],"constrained":null}}}]}
{"request":{"key":"Capped/2","hash":"68d5fee370dbf56d2a731c5739eff7f5"}}
');
INSERT INTO "journal" VALUES(3,5,1798563923863,10,11,'{"event":"task_paused","reason":"Go on?","run":"01a2c2c3-877c-7176-afcf-203fb097b404","seq":11,"time":"2026-12-29T17:05:23.863Z"}
','');
INSERT INTO "setups" VALUES(1,X'9070A9F4F46417DAE47819B5644AC9C7',X'842212732034C9C21C8C24DAF790782B','/shop/main.halo','List',0,'[{"id":"openai/test","provider":"openai","name":"test","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(2,X'C1CC394200CC695C85C87DD64AD2AE51',X'842212732034C9C21C8C24DAF790782B','/shop/main.halo','Caught',1,'[{"id":"openai/test","provider":"openai","name":"test","kind":"api","priced":true}]');
INSERT INTO "setups" VALUES(3,X'B2164CA93A0D54DB51382EBAE573CFDE',X'842212732034C9C21C8C24DAF790782B','/shop/main.halo','Capped',2,'[{"id":"openai/test","provider":"openai","name":"test","kind":"api","priced":true}]');
INSERT INTO "sources" VALUES(X'842212732034C9C21C8C24DAF790782B','[{"path":"/shop/main.halo","text":"schema S { n: Integer }\npolicy Cap: MaxSpend(0.30)\nagent A [openai/test]\nagent B [openai/test] requires Cap\npipeline List(xs: Array<String>): xs |* each(x in xs, concurrency: 1) => A.a() as all: Array<S>\npipeline Caught(xs: Array<String>): xs |> List() catch System.Value(\"caught\") |! yield(\"Go on?\")\npipeline Capped(xs: Array<String>): xs |* each(x in xs) => B.a() as all: Array<S> |! yield(\"Go on?\")\n","imports":[]}]');
INSERT INTO "tasks" VALUES(1,'01a2c2c3-86e7-773c-931e-223c6b25c091',1,NULL,NULL,'failed',NULL,1798563923726,1798563923757,3,75,0.75,NULL,'{"failed":{"type":"SchemaValidationError","message":"this value is not a valid `Array<S>`","issues":[{"path":"$[0].n","expected":"Integer","found":"nothing (the field is missing)"}]}}');
INSERT INTO "tasks" VALUES(2,'01a2c2c3-874a-76a2-b437-5ca1838ffb34',2,NULL,NULL,'paused',NULL,1798563923791,1798563923817,3,75,0.75,'[["Caught/2",{"yield":{"message":"Go on?","attachments":[]}}]]',NULL);
INSERT INTO "tasks" VALUES(3,'01a2c2c3-877c-7176-afcf-203fb097b404',3,NULL,NULL,'paused',NULL,1798563923843,1798563923863,3,75,0.75,'[["Capped/2",{"yield":{"message":"Go on?","attachments":[]}}]]',NULL);
