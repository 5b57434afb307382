"""The model card and the upload. Both read plain results and files, never a trainer."""
