# Everything that widens the role, but for a rule.
kinds: {jobs: true, deployments: true, statefulsets: true, daemonsets: true, services: true, ingresses: true, sedna: true, katalyst: true}
nodes: register
