"""Opening a model, running it, and turning text into its tokens."""
