"""Delimited text, spreadsheets and Parquet as chunks of cells that are not yet interpreted."""
