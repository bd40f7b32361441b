"""What a run or a repair tells the user."""
