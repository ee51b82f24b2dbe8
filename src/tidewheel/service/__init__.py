"""What users can ask and do, written once for the CLI, the API and the pages."""
