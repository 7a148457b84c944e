# Everything that widens the role, but for a rule.
kinds:
  # BEGIN generated from internal/kinds
  jobs: true
  configmaps: true
  deployments: true
  statefulsets: true
  daemonsets: true
  services: true
  ingresses: true
  sedna: true
  katalyst: true
  # END generated
nodes: register
