"""The web console: pages made on the server, with no script, for the person at this machine."""
