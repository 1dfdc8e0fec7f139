"""Fetching a weights file from its publisher. A file appears under its name only when it is whole."""

import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ...artifacts.errors import InputError
from ...artifacts.files import atomic_path
from .files import HubFile, HubFolder, Published, WebFile
from .notes import home

TIMEOUT_SECONDS = 15
WAITS_SECONDS = (1, 2, 4, 8, 16)  # before each further try of a busy server
_LONGEST_WAIT_SECONDS = 60


def on_disk(source: Published) -> Path | None:
    """The file or folder, if it has been fetched before."""
    if isinstance(source, WebFile):
        path = _web_path(source)
        return path if path.is_file() else None
    from huggingface_hub import try_to_load_from_cache

    for revision in source.revisions:
        found = [
            try_to_load_from_cache(source.repository, each, revision=revision) for each in source.filenames
        ]
        paths = [Path(each).absolute() for each in found if isinstance(each, str)]
        if not isinstance(source, HubFolder) and paths:
            return paths[0]
        if len(paths) == len(found):
            return paths[0].parent
    return None


def download(source: Published) -> Path:
    """Fetch the file or folder, or raise an `InputError` whose message is the bare cause."""
    for seconds in WAITS_SECONDS:
        try:
            return _fetch(source)
        except _BusyError as error:
            time.sleep(min(max(seconds, error.seconds), _LONGEST_WAIT_SECONDS))
    return _fetch(source)


class _BusyError(InputError):
    """The server answered 429 or 5xx."""

    seconds = 0  # that it asked us to wait


def _refusal(response: Any) -> InputError:
    message = f"the server answered {response.status_code}"
    if response.status_code != 429 and response.status_code < 500:
        return InputError(message)
    error, asked = _BusyError(message), response.headers.get("Retry-After", "")
    error.seconds = int(asked) if asked.isdecimal() else 0
    return error


def _fetch(source: Published) -> Path:
    if isinstance(source, HubFolder):
        return [_from_hub(replace(source, filenames=(each,))) for each in source.filenames][-1].parent
    return _from_web(source) if isinstance(source, WebFile) else _from_hub(source)


def _web_path(source: WebFile) -> Path:
    return home() / "weights" / source.url.rpartition("/")[2]


def _from_web(source: WebFile) -> Path:
    import pooch
    import requests

    path = _web_path(source)
    fetch = pooch.HTTPDownloader(chunk_size=2**20, timeout=TIMEOUT_SECONDS, hooks={"response": _check_answer})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_path(path) as partial:
            fetch(source.url, partial, None)
            if not (found := pooch.file_hash(str(partial))).startswith(source.sha256):
                raise InputError(f"the download's SHA-256 starts {found[:8]}, not {source.sha256[:8]}")
    except requests.RequestException as error:  # which names its request only until the answer begins
        cause = "no network connection to the server" if error.request else "the download broke off"
        raise InputError(f"{cause} ({_first_line(error)})") from error
    except OSError as error:
        raise InputError(f"{path.parent} is not writable ({error.strerror}); set VIDCAP_HOME") from error
    return path


def _check_answer(response: Any, **_: Any) -> None:
    if not response.ok:
        raise _refusal(response)
    # A proxy's login page would otherwise be kept as the weights for ever.
    if not response.is_redirect and response.headers.get("Content-Type", "").lower().startswith("text/html"):
        raise InputError("the server sent a web page instead")


def _from_hub(source: HubFile) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled

    for revision, filename in product(source.revisions, source.filenames):
        try:
            # The download retries for a long time before it admits that there is no network; this does not.
            url = hub.hf_hub_url(source.repository, filename, revision=revision)
            hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        except EntryNotFoundError:
            continue
        except OfflineModeIsEnabled as error:
            raise InputError("they are not on disk, and HF_HUB_OFFLINE forbids the network") from error
        except HfHubHTTPError as error:
            # Mirrors leave out the header that tells a missing file from a missing model.
            if error.response.status_code == 404:
                continue
            raise _refusal(error.response) from error
        except Exception as error:  # whose class depends on the HTTP library of this huggingface_hub
            raise InputError(f"no network connection to the server ({_first_line(error)})") from error
        try:
            return Path(hub.hf_hub_download(source.repository, filename, revision=revision)).absolute()
        except HfHubHTTPError as error:
            raise _refusal(error.response) from error
        except Exception as error:
            raise InputError(f"the download broke off ({_first_line(error)})") from error
    raise InputError(f"the server has no {source.filenames[0]} in {source.repository}")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
