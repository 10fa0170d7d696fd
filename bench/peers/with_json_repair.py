"""Times json-repair on the reply in a file, and prints the median with the value."""

import json
import statistics
import sys
import time
from pathlib import Path

import json_repair

reply = Path(sys.argv[1]).read_text()
times: list[float] = []
while len(times) < 3 or sum(times) < 1:
    started = time.perf_counter()
    value = json_repair.loads(reply)
    times.append(time.perf_counter() - started)
print(json.dumps({"ms": statistics.median(times) * 1000, "value": value}))
