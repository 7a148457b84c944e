package stack

// StartJoiningAgent is [Stack.StartAgentWith] for a join file. That gives the broker, so the agent uses no Link.
func (s *Stack) StartJoiningAgent(env []string, hostname, joinFile string, args ...string) *Agent {
	s.T.Helper()
	return s.startAgent(env, hostname, func(string) []string { return append([]string{"--bundle", joinFile, "--interval", "1s"}, args...) })
}
