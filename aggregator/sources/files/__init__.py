"""Files and directories as a source of CRDs."""
