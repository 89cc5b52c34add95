"""The cost model: the static estimate that is checked on CRD admission, and the runtime cost."""
