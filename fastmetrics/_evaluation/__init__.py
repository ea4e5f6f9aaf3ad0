"""The engine: a plan for some metrics, what it keeps of the rows, and the lines that it gives."""
