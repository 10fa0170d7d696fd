"""Runs the reference example through each package and each `halo` command, with nothing else installed."""

import json
import subprocess
import threading

from scripted import Scripted, say

PROGRAM = "36-struct-validation.halo"
PROFILE = {"name": "Ada", "age": 36, "isActive": True, "tags": ["chess"]}
BIO = say(json.dumps(PROFILE))
PYTHON = f"import json, halo_lang; print(json.dumps(halo_lang.load('{PROGRAM}').run('ParseProfile', bio='{BIO}')))"
NODE = f"""import {{ load }} from "halo-lang";
console.log(JSON.stringify(await load("{PROGRAM}").run("ParseProfile", {{ bio: "{BIO}" }})));"""
COMMANDS = [
    ["python/bin/python", "-c", PYTHON],
    ["node", "--input-type=module", "-e", NODE],
    ["python/bin/halo", "run", PROGRAM, "--arg", f"bio={BIO}"],
    ["node_modules/.bin/halo", "run", PROGRAM, "--arg", f"bio={BIO}"],
]

with Scripted() as provider:
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    settings = [f"OPENAI_BASE_URL={provider.url}", "OPENAI_API_KEY=unused", "HALO_DATA_DIR=data"]
    for command in COMMANDS:
        assert json.loads(subprocess.check_output(["env", *settings, *command], timeout=60)) == PROFILE, command
