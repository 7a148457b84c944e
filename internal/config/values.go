package config

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// value is a flag whose errors say what to write instead.
type value[T any] struct {
	target *T
	parse  func(string) (T, error)
	format func(T) string
}

func (v value[T]) String() string {
	if v.target == nil { // the flag package prints zero values
		return ""
	}
	return v.format(*v.target)
}

func (v value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err == nil {
		*v.target = parsed
	}
	return err
}

// StringVar declares any text. It replaces the flag package's StringVar, so that paths may start with ~/.
func (s *Set) StringVar(target *string, name, initial, usage string) {
	*target = initial
	s.CheckedVar(target, name, func(string) error { return nil }, usage)
}

// CheckedVar declares a text that check must accept. If the usage [TakesPath], it may start with ~/.
// As with every Var below, the target's present value is the default.
func (s *Set) CheckedVar(target *string, name string, check func(string) error, usage string) {
	s.Var(value[string]{target, func(text string) (_ string, err error) {
		if TakesPath(usage) {
			if text, err = ExpandHome(text); err != nil {
				return "", err
			}
		}
		return text, check(text)
	}, strings.Clone}, name, usage)
}

// ChoiceVar declares one of a few words.
func (s *Set) ChoiceVar(target *string, name string, choices []string, usage string) {
	s.CheckedVar(target, name, func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return nil
	}, usage)
	s.setShape(name, Shape{Choices: choices})
}

// PeriodVar declares a duration within bounds.
func (s *Set) PeriodVar(target *time.Duration, name string, least, most time.Duration, usage string) {
	s.Var(value[time.Duration]{target, func(text string) (time.Duration, error) {
		d, err := ParseDuration(text)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("use a duration from %s to %s with a unit, as in 10s or 5m", FormatDuration(least), FormatDuration(most))
		}
		return d, nil
	}, FormatDuration}, name, usage)
	s.setShape(name, Shape{Type: Period, Least: int64(least), Most: int64(most)})
}

// CountVar declares a whole number within bounds.
func (s *Set) CountVar(target *int, name string, least, most int, usage string) {
	s.Var(value[int]{target, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return n, nil
	}, strconv.Itoa}, name, usage)
	s.setShape(name, Shape{Type: Count, Least: int64(least), Most: int64(most)})
}

// BytesVar declares a size within bounds, such as 64Mi, 64MiB or 2MB.
func (s *Set) BytesVar(target *int64, name string, least, most int64, usage string) {
	s.Var(value[int64]{target, func(text string) (int64, error) {
		n, ok := parseBytes(text)
		if !ok || n < float64(least) || n > float64(most) {
			return 0, fmt.Errorf("use a size from %s to %s, as in 512Ki or 64Mi", FormatBytes(least), FormatBytes(most))
		}
		return int64(n), nil
	}, FormatBytes}, name, usage)
	s.setShape(name, Shape{Type: Size, Least: least, Most: most})
}

func parseBytes(text string) (float64, bool) {
	number := strings.TrimRight(text, " kKMGTiB")
	unit, known := map[string]float64{
		"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}[strings.TrimSuffix(strings.TrimSpace(text[len(number):]), "B")]
	n, err := strconv.ParseFloat(number, 64)
	return n * unit, known && err == nil && !math.IsNaN(n)
}

// FormatBytes writes a size in the largest unit of 1,024s that divides it.
func FormatBytes(n int64) string {
	unit := 0
	for ; n != 0 && n%1024 == 0 && unit < 4; unit++ {
		n /= 1024
	}
	return strconv.FormatInt(n, 10) + []string{"", "Ki", "Mi", "Gi", "Ti"}[unit]
}

// ListVar declares a list: comma-separated or repeated as a flag, a sequence in YAML.
func (s *Set) ListVar(target *[]string, name, usage string) {
	if TakesPath(usage) {
		s.Var(pathList{(*list)(target)}, name, usage)
		return
	}
	s.Var((*list)(target), name, usage)
}

type list []string

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}

func (l *list) UnmarshalYAML(node *yaml.Node) error { return node.Decode((*[]string)(l)) }

// MapVar declares pairs that check must accept: a=1,b=2 or repeated as a flag, a map in YAML.
func (s *Set) MapVar(target *map[string]string, name string, check func(key, value string) error, usage string) {
	s.Var(pairs{target, check}, name, usage)
}

type pairs struct {
	target *map[string]string
	check  func(key, value string) error
}

func (p pairs) String() string {
	if p.target == nil { // the flag package prints zero values
		return ""
	}
	var items list
	for _, key := range slices.Sorted(maps.Keys(*p.target)) {
		items = append(items, key+"="+(*p.target)[key])
	}
	return items.String()
}

func (p pairs) Set(text string) error {
	var items list
	_ = items.Set(text) // it cannot fail
	for _, item := range items {
		key, value, ok := strings.Cut(item, "=")
		if !ok {
			return fmt.Errorf("%.80q has no '=': write name=value", item)
		}
		if err := p.put(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

func (p pairs) UnmarshalYAML(node *yaml.Node) error {
	var decoded map[string]string
	if err := node.Decode(&decoded); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(decoded)) {
		if err := p.put(key, decoded[key]); err != nil {
			return err
		}
	}
	return nil
}

func (p pairs) put(key, value string) error {
	if _, twice := (*p.target)[key]; twice {
		return fmt.Errorf("%.80q is given twice: keep one", key)
	}
	if *p.target == nil {
		*p.target = map[string]string{}
	}
	(*p.target)[key] = value
	return p.check(key, value)
}
