package: "@apify/actors-mcp-server"
version: 0.16.0
tested: catalog
signature: [call-actor, get-actor-run, abort-actor-run]
unshareable: >-
  Runs are kept apart, but datasets and key-value stores belong to the account, and anyone with its token
  can list and read them. Users who do not trust each other need an account each.
limits: >-
  Only runs that call-actor started through the guard can be seen. If Actors are loaded as tools of their
  own, add those to `mint`.

handles:
  run:
    mint: { tool: call-actor, field: runId }
    argument: runId
    list: { tool: get-actor-run-list, field: "items[].id" }
    # No close, since an aborted run's log is still wanted. No cleanup, since runs are meant to go on unwatched.
    ttl: 7d
    maxAge: 30d
    durable: true
