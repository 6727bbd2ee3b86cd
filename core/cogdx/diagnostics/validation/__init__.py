"""Q-matrix validation: whether the answers support each row, and what would fit better."""
