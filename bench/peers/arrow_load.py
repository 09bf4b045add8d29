"""The yardstick for loading: pyarrow streams a CSV file as text and dictionary-encodes it."""

import pyarrow as pa
import pyarrow.csv


def load(path: str) -> int:
    reader = pyarrow.csv.open_csv(
        path, convert_options=pyarrow.csv.ConvertOptions(default_column_type=pa.string())
    )
    rows = 0
    for batch in reader:
        for column in batch.columns:
            column.dictionary_encode()
        rows += len(batch)
    return rows
