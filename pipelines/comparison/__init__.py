"""Several systems side by side: `vidcap-eval A B`."""
