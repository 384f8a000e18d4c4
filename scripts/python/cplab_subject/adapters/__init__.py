"""One module for each `--subject NAME`. They call the installed packages, and hold no CP logic of their own."""
