"""Any other solver: started as a command, or run elsewhere by the user."""
