"""One module for each `--subject NAME`. They call the installed packages, and copy none of their logic."""
