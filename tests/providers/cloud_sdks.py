"""Checks recorded requests and scripted replies against the clouds' SDKs. It sends nothing.

Reads a JSON list of samples from the file named on the command line, and prints a list of answers. A check
answers `null` if its sample fits, and with a complaint if not.
"""

import base64
import datetime
import json
import sys
from urllib.parse import unquote

import anthropic
import botocore.session
import google.auth.jwt
import google.genai
import google.oauth2.credentials
import openai
import sdk_types
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.eventstream import EventStreamBuffer
from botocore.exceptions import ParamValidationError
from botocore.parsers import EventStreamJSONParser
from botocore.serialize import create_serializer
from botocore.validate import validate_parameters
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

BEDROCK = botocore.session.Session().get_service_model("bedrock-runtime")
BASE = "http://127.0.0.1"


def with_blobs(fields):
    """botocore takes and gives as bytes what the API's JSON holds in base64."""
    blobs = ("bytes", "redactedContent")
    return {name: base64.b64decode(value) if name in blobs else value for name, value in fields.items()}


def bedrock_request(sample):
    _, _, model, action = sample["path"].split("/")
    operation = BEDROCK.operation_model({"converse": "Converse", "converse-stream": "ConverseStream"}[action])
    parameters = {**json.loads(sample["body"], object_hook=with_blobs), "modelId": unquote(model)}
    expected = create_serializer("rest-json").serialize_to_request(parameters, operation)
    assert expected["url_path"] == sample["path"], expected["url_path"]
    assert json.loads(expected["body"]) == json.loads(sample["body"]), expected["body"]

    headers = sample["headers"]
    _, _, names, signature = headers["authorization"].replace(",", "").split(" ")
    names = names.removeprefix("SignedHeaders=").split(";")
    assert {name for name in headers if name == "host" or name.startswith("x-amz-")} <= set(names), names
    signed = {name: headers[name] for name in names}
    request = AWSRequest("POST", f"http://{headers['host']}{sample['path']}", signed, sample["body"].encode())
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(*sample["keys"]), BEDROCK.signing_name, "eu-west-1")
    assert signer.payload(request) == headers["x-amz-content-sha256"], "the signature is of another body"
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signature == f"Signature={signer.signature(text, request)}", "the signature differs"


def bedrock_stream(sample):
    shape = BEDROCK.shape_for("ConverseStreamOutput")
    buffer = EventStreamBuffer()
    buffer.add_data(base64.b64decode(sample["bytes"]))
    for message, (name, payload) in zip(buffer, sample["events"], strict=True):
        parsed = EventStreamJSONParser().parse(message.to_response_dict(), shape)
        written = json.loads(json.dumps(payload), object_hook=with_blobs)
        validate_parameters({name: written}, shape)
        if name.endswith("Exception"):
            assert parsed["Error"] == {"Code": name, "Message": payload["message"]}, parsed
        else:
            assert parsed[name] == written, parsed
        if name == "messageStop":
            assert payload["stopReason"] in BEDROCK.shape_for("StopReason").enum, payload


def bedrock_whole(sample):
    validate_parameters(sample["body"], BEDROCK.operation_model("Converse").output_shape)


def vertex_gemini(sample):
    client = google.genai.Client(
        vertexai=True,
        project="shop",
        location="us-east5",
        credentials=google.oauth2.credentials.Credentials("ready"),
        http_options={"api_version": "v1", "base_url": BASE},
    )
    path = "publishers/google/models/gemini-3.8-flash:streamGenerateContent?alt=sse"
    url = client._api_client._build_request("post", path, {}).url
    assert url == BASE + sample["path"], url
    sdk_types.check_gemini(json.loads(sample["body"]), None)


def vertex_claude(sample):
    client = anthropic.AnthropicVertex(project_id="shop", region="us-east5", access_token="ready", base_url=f"{BASE}/v1")
    body = json.loads(sample["body"])
    plain = {**body, "model": "claude-haiku-4-5@20251001"}
    version = plain.pop("anthropic_version")
    options = anthropic._models.FinalRequestOptions.construct(method="post", url="/v1/messages", json_data=plain)
    expected = client._build_request(client._prepare_options(options))
    assert (str(expected.url), json.loads(expected.content)) == (BASE + sample["path"], body), expected.url
    sdk_types.check_anthropic(plain, version)


def azure(sample):
    client = openai.AzureOpenAI(base_url=f"{BASE}/openai/v1/", api_key="key", api_version="v1")
    assert f"{client.base_url}chat/completions" == BASE + sample["path"]
    options = openai._models.FinalRequestOptions.construct(method="post", url="/chat/completions", json_data={})
    assert client._build_request(client._prepare_options(options)).headers["api-key"] == sample["headers"]["api-key"]
    sdk_types.check_chat(json.loads(sample["body"]), None)


def new_key(_sample):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "halo-test")])
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(days=1))
    pem = serialization.Encoding.PEM
    return {
        "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        "certificate": builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
    }


def claims(sample):
    """The claims of a token, once its signature is verified. google-auth knows RS256, and Entra asks for PS256."""
    token, certificate = sample["token"], sample["certificate"]
    if google.auth.jwt.decode_header(token)["alg"] == "RS256":
        return google.auth.jwt.decode(token, certificate)
    text, signature = token.rsplit(".", 1)
    scheme = padding.PSS(padding.MGF1(hashes.SHA256()), 32)
    key = x509.load_pem_x509_certificate(certificate.encode()).public_key()
    key.verify(base64.urlsafe_b64decode(signature + "=="), text.encode(), scheme, hashes.SHA256())
    return google.auth.jwt.decode(token, verify=False)


CHECKS = [bedrock_request, bedrock_stream, bedrock_whole, vertex_gemini, vertex_claude, azure, new_key, claims]


def answer(sample):
    try:
        return next(check for check in CHECKS if check.__name__ == sample["check"])(sample)
    except (AssertionError, KeyError, ParamValidationError, ValueError) as error:
        return f"{sample['check']}: {str(error)[:600]}"


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        print(json.dumps([answer(sample) for sample in json.load(file)]))
