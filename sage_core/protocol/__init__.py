"""The vocabulary that every layer and door shares: events, requests, results and permissions."""
