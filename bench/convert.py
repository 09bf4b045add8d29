"""Rewrites a generated table or basket file in each other form that the product reads."""

from pathlib import Path

import openpyxl
import polars as pl


def tsv(table: Path, to: Path) -> None:
    pl.read_csv(table).write_csv(to, separator="\t")


def gzip(table: Path, to: Path) -> None:
    pl.read_csv(table).write_csv(to, compression="gzip")


def parquet(table: Path, to: Path) -> None:
    pl.read_csv(table).write_parquet(to)


def xlsx(table: Path, to: Path) -> None:
    frame, book = pl.read_csv(table), openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [frame.columns, *frame.rows()]:
        sheet.append(row)
    book.save(to)


def arff(table: Path, to: Path) -> None:
    frame = pl.read_csv(table, infer_schema=False)
    kinds = [f"@attribute {each.name} {{{','.join(each.unique().sort())}}}" for each in frame]
    lines = ["@relation table", *kinds, "@data", frame.write_csv(include_header=False)]
    to.write_text("\n".join(lines))


def long(baskets: Path, to: Path) -> None:
    _purchases(baskets).sample(fraction=1, shuffle=True, seed=1).write_csv(to)


def onehot(baskets: Path, to: Path) -> None:
    marks = _purchases(baskets).with_columns(item="item" + pl.col("item"), bought=1)
    marks.pivot("item", index="basket").drop("basket").fill_null(0).write_csv(to)


def _purchases(baskets: Path) -> pl.DataFrame:
    lines = pl.DataFrame({"item": baskets.read_text().splitlines()}).with_row_index("basket")
    return lines.with_columns(pl.col("item").str.split(" ")).explode("item")
