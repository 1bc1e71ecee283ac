package: "@modelcontextprotocol/server-everything"
version: 2026.8.31
tested: live
signature: [gzip-file-as-resource, get-resource-links, trigger-long-running-operation]
unshareable: Its two toggle tools switch one setting for all users, and get-env shows its environment.

# Its task ids need no rule: the guard binds those for every server.
handles:
  file:
    mint:
      - { tool: gzip-file-as-resource, argument: name }
      # The name that it takes when the caller gives none.
      - { tool: gzip-file-as-resource, match: '\Ademo://resource/session/(README\.md\.gz)\z' }
    uri: demo://resource/session/{handle}
    ttl: 12h
