package: "@playwright/mcp"
version: 0.0.86
tested: recorded
signature: [browser_navigate, browser_snapshot, browser_tabs]
unshareable: >-
  Its tools act on the current tab and take no handle for it, so no rule can keep users apart. Each user
  needs their own process, started with --isolated.

# No rule would be true. A tab's index is its position, which names another tab once one closes, and
# element references repeat from tab to tab. The process per user is the whole defence.
