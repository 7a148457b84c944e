package config

import "flag"

// Shape says which values a setting takes, for a schema.
type Shape struct {
	Type Type
	// Least and Most bound a count, a size in bytes, or a duration in nanoseconds.
	Least, Most int64
	Choices     []string
}

// Type is the sort of a setting's value.
type Type int

// The types of a [Shape].
const (
	Text Type = iota
	Bool
	Count
	Size
	Period
	List
	Pairs
)

// Shape returns the shape of the named setting.
func (s *Set) Shape(name string) Shape {
	switch value := s.Lookup(name).Value.(type) {
	case interface{ IsBoolFlag() bool }:
		return Shape{Type: Bool}
	case *list, pathList:
		return Shape{Type: List}
	case pairs:
		return Shape{Type: Pairs}
	case shaped:
		return value.shape
	}
	return Shape{}
}

// shaped is a flag that knows its [Shape].
type shaped struct {
	flag.Value
	shape Shape
}

func (s shaped) String() string {
	if s.Value == nil { // the flag package prints zero values
		return ""
	}
	return s.Value.String()
}

// setShape attaches a shape to a flag that has been declared.
func (s *Set) setShape(name string, shape Shape) {
	f := s.Lookup(name)
	f.Value = shaped{f.Value, shape}
}
