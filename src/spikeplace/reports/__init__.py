"""Pages and pictures of an evaluation, and the demo."""
