"""The ptxlint program, which `python -m ptxlint` starts."""
