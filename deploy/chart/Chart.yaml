apiVersion: v2
name: handleguard
description: A gateway that guards MCP servers' state handles, and the agents that hold them.
version: 0.1.0
# For the preStop hook's `sleep`.
kubeVersion: ">=1.30.0-0"
