"""Fetching a weights file from its publisher. A file appears under its name only when it is whole."""

from pathlib import Path
from typing import Any

from ...artifacts.errors import InputError
from ...artifacts.files import atomic_path
from .files import HubFile, HubFolder, Published, WebFile
from .notes import home

TIMEOUT_SECONDS = 15


def on_disk(source: Published) -> Path | None:
    """The file or folder, if it has been fetched before."""
    if isinstance(source, HubFolder):
        folders = {path and path.parent for path in map(on_disk, _members(source))}
        return folders.pop() if len(folders) == 1 else None
    if isinstance(source, WebFile):
        path = _web_path(source)
        return path if path.is_file() else None
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(source.repository, filename) for filename in source.filenames)
    return next((Path(path).absolute() for path in found if isinstance(path, str)), None)


def download(source: Published) -> Path:
    """Fetch the file or folder, or raise an `InputError` whose message is the bare cause."""
    if isinstance(source, HubFolder):
        return [_from_hub(each) for each in _members(source)][-1].parent
    return _from_web(source) if isinstance(source, WebFile) else _from_hub(source)


def _members(source: HubFolder) -> list[HubFile]:
    return [HubFile(source.repository, (name,)) for name in source.filenames]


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
        raise InputError(f"the server answered {response.status_code} {response.reason}")
    # A proxy's login page would otherwise be kept as the weights for ever.
    if not response.is_redirect and response.headers.get("Content-Type", "").lower().startswith("text/html"):
        raise InputError("the server sent a web page instead")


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
