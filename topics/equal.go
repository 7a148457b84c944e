package topics

// Equal reports whether two states are the same. An empty list or map is the same as none.
func (s *State) Equal(other *State) bool { return s.equal(other) }
