package: ssh-mcp
version: 2.11.0
tested: live
signature: [open-session, close-session, read-session-output, run-command]
unshareable: >-
  Sessions are kept apart, but all users sign in to the remote host as one account, where a command
  can reach any other. Users who do not trust each other need a remote account each.

handles:
  session:
    # The caller chooses the name. It is then theirs in every profile.
    mint: { tool: open-session, argument: name }
    argument: [name, session]
    uri: ssh://sessions/{profile}/{handle}
    close: close-session
    list: { tool: list-sessions, match: '^([\w-]+) \[' }
    # A profile's details include all of its sessions.
    listUri: ssh://connections/
    # No cleanup: the server closes idle sessions itself, and close-session needs the profile.
    ttl: 12h
