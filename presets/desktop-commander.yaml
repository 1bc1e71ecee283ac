package: "@wonderwhy-er/desktop-commander"
version: 0.2.52
tested: live
signature: [start_process, read_process_output, start_search, get_more_search_results]
unshareable: >-
  It is a shell. Whoever may use it can reach every file and process of the account that it runs as,
  with or without a handle. Users who do not trust each other need an account or container each.

handles:
  process:
    # \A is the start of the text, so that a command's own output cannot pass for this line.
    mint: &start { tool: start_process, match: '\A(?:Process|Node\.js session) started with PID (-?\d+)' }
    argument: pid
    # It takes any process of the machine, not only those that the server started.
    except: kill_process
    close: force_terminate
    list: &sessions { tool: list_sessions, match: '^PID: (-?\d+)' }
    # People leave a development server running for hours, so nothing ends it here.
    ttl: 7d
    maxAge: 30d
  search:
    mint: { tool: start_search, match: '\AStarted \w+ search session: (search_\w+)' }
    argument: sessionId
    close: stop_search
    list: { tool: list_searches, match: '^Session: (search_\w+)' }
    cleanup: stop_search
    alias: true

whenShared:
  # Here kill_process and list_processes keep to the caller's own processes too.
  process:
    mint: *start
    argument: pid
    close: [force_terminate, kill_process]
    list:
      - *sessions
      - { tool: list_processes, match: '^PID: (\d+)' }
      # The history of everybody's calls. This takes the numbers out of it, but not the commands.
      - get_recent_tool_calls
    cleanup: force_terminate
    ttl: 2h
