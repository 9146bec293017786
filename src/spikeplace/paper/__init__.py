"""The experiments of the paper, as resumable stages."""
