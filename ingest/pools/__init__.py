"""From token pools to tested topics: the steps that `mine`, `zstm` and `explain` share."""
