"""The one-shot functions: each reads its arguments, runs a kernel and applies a formula."""
