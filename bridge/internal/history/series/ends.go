package series

// EndedByEvent reports whether an event writes the last point of this series, as it does for a
// check. A stale marker could then hide that point, or take its time.
func EndedByEvent(p Point) bool {
	return p.Name == prefix+"condition" && builtin[p.Label("condition")] == nil
}
