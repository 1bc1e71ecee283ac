package: "@modelcontextprotocol/server-pdf"
version: 2.2.0
tested: live
signature: [display_pdf, interact, poll_pdf_commands]
unshareable: Views are kept apart, but every user can read and save the same files.

handles:
  view:
    # The server queues a command for any UUID, so nothing else stands between a user and another's view.
    mint: { tool: display_pdf, field: viewUUID }
    argument: viewUUID
    ttl: 12h
    alias: true
  viewer-request:
    # The viewer's page takes these from its queue, and answers each once.
    mint: { tool: poll_pdf_commands, field: "commands[].requestId" }
    argument: requestId
    close: [submit_page_data, submit_save_data, submit_viewer_state]
    ttl: 5m
