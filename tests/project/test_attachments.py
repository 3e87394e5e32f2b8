"""What `attachments=` takes, and what the model is sent."""

import base64

import pytest

from astromesh_adk import Agent, ConfigurationError

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(40))
PDF = b"%PDF-1.7\n"


def data_url(media_type, data):
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


async def test_paths_bytes_and_urls_reach_a_local_model(ask, model, tmp_path):
    (tmp_path / "Invoice.PDF").write_bytes(PDF)
    (tmp_path / "misnamed.jpg").write_bytes(PNG)
    link = "HTTPS://pictures.example.com/a.png"
    embedded = data_url("image/png", PNG)
    agent = Agent("a", "vllm/x", model_config={"endpoint": model.url})
    given = [tmp_path / "Invoice.PDF", str(tmp_path / "misnamed.jpg"), PNG, embedded, f"{link}\n"]
    await ask("Look", agent, attachments=given)
    pdf = {"filename": "Invoice.PDF", "file_data": data_url("application/pdf", PDF)}
    assert model.requests[0]["messages"][-1]["content"] == [
        {"type": "text", "text": "Look"},
        {"type": "file", "file": pdf},
        *[{"type": "image_url", "image_url": {"url": embedded}}] * 3,
        {"type": "image_url", "image_url": {"url": link}},
    ]


@pytest.mark.parametrize(
    ("attachments", "cause"),
    [
        ("photo.png", "a list"),
        (PNG, "a list"),
        ([PNG, b"<svg/>"], r"attachments\[1\] is not a PNG"),
        ([b""], "is not a PNG"),
        (["no-such-file.png"], "cannot be read.*no-such-file"),
        (["."], "cannot be read"),
        (["data:image/png;base64,A"], "cannot be read"),
        ([data_url("image/png", PNG * 3) + "-_-_"], "cannot be read"),
        (["https://files.example.com/a.PDF?x=1"], "pass its bytes"),
        (["https://[bad"], "malformed"),
        ([7], "not int"),
        ([PNG + bytes(11 * 2**20)] * 2, r"attachments\[1\].*limit"),
        (["/dev/zero"], "limit"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
async def test_what_cannot_be_attached_is_refused_by_name(ask, model, attachments, cause):
    agent = Agent("a", "vllm/x", model_config={"endpoint": model.url})
    with pytest.raises(ConfigurationError, match=cause):
        await ask("Look", agent, attachments=attachments)
    assert model.requests == []
