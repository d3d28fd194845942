"""Files, frames, arrays and Dask collections as batches of rows. All knowledge of formats."""
