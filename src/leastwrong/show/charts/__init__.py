"""Charts as data. `plots` draws them with matplotlib, and `charts.svg` places them on a page."""
