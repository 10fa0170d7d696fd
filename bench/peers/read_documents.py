"""Reads each file with markitdown or pypdf. Prints a line of JSON with its text and the median time once loaded."""

import json
import logging
import statistics
import sys
import time

import markitdown
import pypdf

CONVERTER = markitdown.MarkItDown()
logging.disable(logging.WARNING)


def read(peer: str, path: str) -> str:
    if peer == "pypdf":
        return "\n".join(page.extract_text() for page in pypdf.PdfReader(path).pages)
    return str(CONVERTER.convert(path).markdown)


for path in sys.argv[2:]:
    times: list[float] = []
    text, error = "", None
    while not error and sum(times) < 10 and (len(times) < 3 or sum(times) < 0.3):
        started = time.perf_counter()
        try:
            text = read(sys.argv[1], path)
        except (markitdown.MarkItDownException, pypdf.errors.PyPdfError) as failure:
            error = str(failure)
        times.append(time.perf_counter() - started)
    print(json.dumps({"text": text, "error": error, "seconds": statistics.median(times)}))
