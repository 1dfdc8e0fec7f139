"""A Parquet table as JSON Lines, so that it is read as any records are. A line's number is its row's."""

import json
from pathlib import Path

from ...artifacts.errors import InputError
from ...artifacts.files import expands
from ..text import error_at


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data


def parquet_as_json_lines(data: bytes, path: Path) -> str:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    lines, total = [], 0
    try:
        file = ParquetFile(pa.BufferReader(data))
        # Not the videos or pictures that a table may hold.
        columns = [each.name for each in file.schema_arrow if "binary" not in str(each.type)]
        for batch in file.iter_batches(256, columns=columns, use_threads=False):
            rows = [json.dumps(row, default=str, ensure_ascii=False) for row in batch.to_pylist()]
            lines += rows
            if expands(total := total + sum(map(len, rows)) + 50 * len(rows), len(data)):
                raise error_at(path, None, "it expands to over 200 times its size, which is the limit.")
    except InputError:
        raise
    except Exception as error:  # Thrift, the codecs and Arrow each raise their own
        raise error_at(path, None, f"not a readable Parquet file ({error})") from error
    return "[" + ",\n".join(lines) + "]"
