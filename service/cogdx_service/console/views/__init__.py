"""The console's pages. Each module here holds one group of them as `blueprint`."""
