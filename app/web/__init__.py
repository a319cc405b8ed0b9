"""What every route shares: forms, answers, errors and access."""
