"""One warm child process, which keeps an editor or the dashboard responsive while a campaign runs."""
