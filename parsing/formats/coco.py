"""COCO annotations. Where `images` gives file names, they are the ids, and COCO's ids still work."""

from collections import Counter

from ..ids import stem
from .columns import plain_name
from .contents import Contents
from .json_file import JsonFile
from .json_values import id_of, place_video
from .records import add_records

_FILE_KEYS = ("filename", "videoname", "videoid", "video", "file", "name")


def read_coco(file: JsonFile) -> Contents | None:
    annotations, images = file.section("annotations"), file.section("images") or file.section("videos")
    if not annotations or not images:
        return None
    found, files = Contents(file.path), {}
    add_records(file, file.value[annotations], (annotations,), found)
    for index, image in enumerate(file.value[images]):
        fields = {plain_name(key): value for key, value in image.items()} if isinstance(image, dict) else {}
        names = [str(fields[key]).strip() for key in _FILE_KEYS if fields.get(key)]
        own = [id_of(file, fields["id"], (images, index))] if "id" in fields else []
        # Annotations refer to an image by its id, or in some video data sets by its name.
        if (id_ := next((name for name in own + names if name in found.captions), None)) is not None:
            place_video(file, found, id_, fields.get("split"), (images, index))
            if names and stem(names[0]) != stem(id_):
                files[id_] = names[0]
    # Converters often fill `file_name` with one placeholder, and clips may share a long video's file.
    uses = Counter(files.values())
    if all(count == 1 for count in uses.values()):
        found.aliases = files
    return found
