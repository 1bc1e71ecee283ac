package: "@browserbasehq/mcp-server-browserbase"
version: 2.4.3
tested: catalog
signature: [browserbase_session_create, browserbase_stagehand_navigate]
unshareable: >-
  Every tool but one acts on the active session and takes no handle for it, so no rule can keep users
  apart. Each user needs their own process.
limits: A session that was created outside the guard cannot be resumed.

handles:
  session:
    # One API key reaches all of a project's sessions, so a process per user is not enough: this stops
    # one user from resuming another's. The pattern is from the server's source.
    mint:
      tool: browserbase_session_create
      match: '\ABrowserbase Live Session View URL: https://www\.browserbase\.com/sessions/([\w-]+)'
    argument: sessionId
    # No alias, since the link has to work. No close, since browserbase_session_close takes no id.
    ttl: 6h
    durable: true
