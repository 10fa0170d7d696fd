"""Prints an OTLP trace export as JSON, read from protobuf by the official message types."""

import pathlib
import sys

from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

data = pathlib.Path(sys.argv[1]).read_bytes()
export = ExportTraceServiceRequest.FromString(data)
export.DiscardUnknownFields()
assert export.ByteSize() == len(data), "a field has the wrong number or wire type"
for span in export.resource_spans[0].scope_spans[0].spans:
    assert (len(span.trace_id), len(span.span_id)) == (16, 8)
print(MessageToJson(export))
