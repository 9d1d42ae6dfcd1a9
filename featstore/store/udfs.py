"""The numpy UDFs that the macros call."""

UDFS: dict = {}
