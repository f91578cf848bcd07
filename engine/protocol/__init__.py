"""What processes exchange and sessions store: jobs, events, commands, enums and errors."""
