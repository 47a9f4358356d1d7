"""What a fitted model is: arrays that score users and items by their row numbers."""
