"""A request's body, sent as JSON or as a form of files."""

import io
from collections.abc import Sequence
from typing import IO, Any

import flask
from flask import request
from marshmallow import Schema
from werkzeug.exceptions import RequestEntityTooLarge

from cogdx.common.errors import InputError
from cogdx.common.types import Json
from cogdx.io import request_fields
from cogdx.io.reading import Upload, decode_json, with_key
from cogdx_service.common.problems import Problem


class Request(flask.Request):
    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        # By default uploads go to temporary files, which would put persons' data outside the database.
        return io.BytesIO()


def load(schema: type[Schema], inputs: Sequence[str] = ()) -> Json:
    """The checked body. In a form, each of `inputs` may be a file, as may `key`; `spec` holds the rest as JSON."""
    if encoding := request.content_encoding:
        detail = f"Content-Encoding {encoding!r} is not read. Send the body as it is, or a gzipped file in a form."
        raise Problem("unsupported-media-type", detail)
    return request_fields.load(schema, _form(inputs) if is_form() else decode(raw()))


def raw() -> bytes:
    """The whole body. Werkzeug would pass off a part as the whole, both at the limit and when the client goes away."""
    data = request.get_data(cache=False)
    if request.content_length is None and len(data) == request.max_content_length:
        raise RequestEntityTooLarge
    if len(data) < (request.content_length or 0):
        raise Problem("bad-request", "The body is shorter than its Content-Length. Send it again.")
    return data


def is_form() -> bool:
    return request.mimetype == "multipart/form-data"


def decode(text: bytes | str, what: str = "The body") -> Any:
    try:
        return decode_json(text.encode() if isinstance(text, str) else text)
    except InputError as error:
        raise type(error)(f"{what}: {error.detail}") from None


def _files(inputs: Sequence[str]) -> Sequence[str]:
    return (*inputs, "key") if {"responses", "q_matrix"}.intersection(inputs) else inputs


def _form(inputs: Sequence[str]) -> Json:
    # A browser sends a part that was left empty.
    sent: list[tuple[str, Any]] = [(name, text) for name, text in request.form.items(multi=True) if text]
    for name, file in request.files.items(multi=True):
        if (data := file.read()) or file.filename:
            sent.append((name, data if name == "spec" else Upload(file.filename or name, data)))
    parts: Json = {}
    for name, value in sent:
        if name not in (*_files(inputs), "spec"):
            known = ", ".join((*_files(inputs), "spec"))
            raise InputError(f"The form has an unknown part {name!r}. Its parts are {known}; fields go in spec.", name)
        if name in parts:
            raise InputError(f"The form has {name} twice. Send it once.", name)
        if isinstance(value, str) and name != "spec" and not value.lstrip().startswith(("{", "[")):
            raise InputError(f"The form's {name} must be a file, as in curl -F {name}=@file.csv, or JSON.", name)
        parts[name] = value if isinstance(value, Upload) else decode(value, f"The form's {name}")
    spec = parts.pop("spec", {})
    if not isinstance(spec, dict):
        raise InputError('spec must be a JSON object, such as {"model": {"rule": "dina"}}.', "spec")
    if "key" in parts and isinstance(read := spec.setdefault("read", {}), dict):
        if "key" in read:
            raise InputError("The key is both a part of the form and in spec's `read`. Send it once.", "key")
        spec = with_key(spec | {"read": read | {"key": parts.pop("key")}}, None)
    if twice := sorted(spec.keys() & parts.keys()):
        raise InputError(f"{twice[0]} is both a part of the form and a field of spec. Send it once.", twice[0])
    return {**spec, **parts}


def describe(schema: type[Schema], inputs: Sequence[str] = (), example: Json | None = None) -> Json:
    """The OpenAPI `requestBody` of what `load` reads."""
    content: Json = {"application/json": {"schema": schema, **({"example": example} if example else {})}}
    if inputs:
        file = {"type": "string", "format": "binary", "description": "A table in any format that cogdx reads."}
        spec = {"type": "string", "description": "The other fields, as a JSON object.", "examples": ["{}"]}
        form = {"type": "object", "properties": {**dict.fromkeys(_files(inputs), file), "spec": spec}}
        content["multipart/form-data"] = {"schema": form}
    return {"required": True, "content": content}
