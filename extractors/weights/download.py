"""Fetching a weights file from its publisher. A file appears under its name only when it is whole."""

import hashlib
import os
import uuid
from pathlib import Path

from ...artifacts.errors import InputError
from .files import HubFile, WebFile
from .notes import home

TIMEOUT_SECONDS = 15


def on_disk(source: HubFile | WebFile) -> Path | None:
    """The file, if it has been fetched before."""
    if isinstance(source, WebFile):
        path = _web_path(source)
        return path if path.is_file() else None
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(source.repository, filename) for filename in source.filenames)
    return next((Path(path).absolute() for path in found if isinstance(path, str)), None)


def download(source: HubFile | WebFile) -> Path:
    """Fetch the file, or raise an `InputError` whose message is the bare cause."""
    return _from_web(source) if isinstance(source, WebFile) else _from_hub(source)


def _web_path(source: WebFile) -> Path:
    return home() / "weights" / source.url.rpartition("/")[2]


def _from_web(source: WebFile) -> Path:
    import http.client
    import urllib.error
    import urllib.request

    path = _web_path(source)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    digest = hashlib.sha256()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = partial.open("wb")
    except OSError as error:
        raise InputError(f"{path.parent} is not writable ({error.strerror}); set VIDCAP_HOME") from error
    try:
        with stream, urllib.request.urlopen(source.url, timeout=TIMEOUT_SECONDS) as response:
            # A proxy's login page would otherwise be kept as the weights for ever.
            if response.headers.get_content_type() == "text/html":
                raise InputError("the server sent a web page instead")
            while chunk := response.read(2**20):
                digest.update(chunk)
                stream.write(chunk)
            if response.length:
                raise InputError(f"the download broke off, {response.length} bytes short")
            stream.flush()
            os.fsync(stream.fileno())
        if not digest.hexdigest().startswith(source.sha256):
            raise InputError(
                f"the download's SHA-256 starts {digest.hexdigest()[:8]}, not {source.sha256[:8]}"
            )
        partial.replace(path)
    except urllib.error.HTTPError as error:
        raise InputError(f"the server answered {error.code} {error.reason}") from error
    except urllib.error.URLError as error:
        raise InputError(f"no network connection to the server ({error.reason})") from error
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"the download broke off ({error})") from error
    finally:
        partial.unlink(missing_ok=True)
    return path


def _from_hub(source: HubFile) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled

    for filename in source.filenames:
        try:
            # The download retries for a long time before it admits that there is no network; this does not.
            hub.get_hf_file_metadata(hub.hf_hub_url(source.repository, filename), timeout=TIMEOUT_SECONDS)
        except EntryNotFoundError:
            continue
        except OfflineModeIsEnabled as error:
            raise InputError("they are not on disk, and HF_HUB_OFFLINE forbids the network") from error
        except HfHubHTTPError as error:
            status = getattr(error.response, "status_code", "with an error")
            if status == 404:  # mirrors leave out the header that tells a missing file from a missing model
                continue
            raise InputError(f"the server answered {status}") from error
        except Exception as error:  # whose class depends on the HTTP library of this huggingface_hub
            raise InputError(f"no network connection to the server ({_first_line(error)})") from error
        try:
            return Path(hub.hf_hub_download(source.repository, filename)).absolute()
        except Exception as error:
            raise InputError(f"the download broke off ({_first_line(error)})") from error
    raise InputError(f"the server has no {source.filenames[0]} in {source.repository}")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
