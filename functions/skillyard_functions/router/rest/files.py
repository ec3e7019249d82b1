"""REST routes for files. Their content never passes here: these only sign addresses in the bucket."""

from pydantic import Field
from typing_extensions import TypedDict

from skillyard_core.runs import views
from skillyard_core.runs.model import Attachment
from skillyard_functions.router.http import Request, Routes
from skillyard_functions.router.rest.models import Body

routes = Routes()


class NewFile(Body):
    name: str = Field(description="With no path in it")
    size: int | None = Field(None, ge=0, description="In bytes. With it, S3 takes a file of no other size")
    media_type: str | None = Field(None, description="By default, what the name's ending stands for")


class UploadForm(TypedDict):
    """POST to `url` a multipart form of `fields`, and after them the content as the part `file`. Send no key."""

    url: str
    fields: dict[str, str]
    expires_at: str


class UploadView(TypedDict):
    name: str
    media_type: str
    url: str
    upload: UploadForm


class DownloadView(TypedDict):
    """The `Location` is the `download_url`, which works for five minutes. Send it no key."""

    name: str
    media_type: str
    size: int
    download_url: str


@routes.add("POST", "/v1/files", status=201)
def create_file(request: Request, body: NewFile) -> UploadView:
    """Get a place to send a file to. Once it is sent, this caller may give its `url` as a `file` input for a day."""
    upload = request.platform.attachments.upload(request.principal, body.name, body.size, body.media_type)
    return {
        "name": upload.name,
        "media_type": upload.media_type,
        "url": request.platform.links.upload(upload.id, upload.name),
        "upload": {**upload.form, "expires_at": views.time(upload.expires_at)},
    }


@routes.add("GET", "/v1/files/{id}/{name}", status=302, location="download_url")
def get_upload(request: Request, id: str, name: str) -> DownloadView:
    """Fetch a file that this caller has sent."""
    return _download(request, request.platform.attachments.of_upload(request.principal, id, name))


@routes.add("GET", "/v1/runs/{id}/files/{name}", status=302, location="download_url")
def get_result_file(request: Request, id: str, name: str) -> DownloadView:
    """Fetch a file of a run's result."""
    return _download(request, request.platform.attachments.of_result(request.principal, id, name))


@routes.add("GET", "/v1/runs/{id}/inputs/{key}", status=302, location="download_url")
def get_input_file(request: Request, id: str, key: str) -> DownloadView:
    """Fetch one of a run's `input_files`, exactly as its skill gets it."""
    return _download(request, request.platform.attachments.of_input(request.principal, id, key))


def _download(request: Request, file: Attachment) -> DownloadView:
    url = request.platform.attachments.store.download_url(file)
    return {"name": file.name, "media_type": file.media_type, "size": file.size, "download_url": url}
