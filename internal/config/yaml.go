package config

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/topics"
)

func loadYAML[S any](s *Set, sections *S, text []byte) error {
	file := struct {
		Sections S                    `yaml:",inline"`
		Settings map[string]yaml.Node `yaml:",inline"`
	}{Sections: *sections}
	err := DecodeYAML(text, &file)
	if *sections = file.Sections; err != nil || len(file.Settings) == 0 {
		return err
	}

	// Only the node tree has the line of each key. A key merged in with << gets the line of its value.
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return rewordError(err)
	}
	lines := map[string]int{}
	for key, value := range file.Settings {
		lines[key] = value.Line
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		lines[pair[0].Value] = pair[0].Line
	}
	inOrder := func(a, b string) int { return cmp.Or(cmp.Compare(lines[a], lines[b]), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(file.Settings), inOrder) {
		if err := s.setKey(key, new(file.Settings[key])); err != nil {
			return fmt.Errorf("line %d: %w", lines[key], err)
		}
	}
	return nil
}

func (s *Set) setKey(key string, value *yaml.Node) error {
	f := s.lookupLoosely(key)
	switch {
	case f == nil:
		return fmt.Errorf("unknown key %q: the keys are those of --help, in camelCase", key)
	case Key(f.Name) != key:
		return fmt.Errorf("unknown key %q: write %s", key, Key(f.Name))
	case s.origins[f.Name] != "" || value.ShortTag() == "!!null":
		return nil
	case s.actions[f.Name]:
		s.ignore(key, value.Value)
		return nil
	}
	s.origins[f.Name] = topics.FromFile
	if err := setNode(f, value); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// SetYAML gives the named setting a value in YAML or JSON, unless an earlier source has set it.
func (s *Set) SetYAML(name string, value []byte, from topics.Origin) error {
	if s.origins[name] != "" {
		return nil
	}
	var node yaml.Node
	if err := yaml.Unmarshal(value, &node); err != nil || len(node.Content) == 0 {
		return rewordError(err)
	}
	s.origins[name] = from
	return setNode(s.Lookup(name), node.Content[0])
}

// lookupLoosely finds the flag that key means, whatever its letter case and dashes.
func (s *Set) lookupLoosely(key string) (found *flag.Flag) {
	key = strings.NewReplacer("-", "", "_", "").Replace(key)
	s.VisitAll(func(f *flag.Flag) {
		if strings.EqualFold(Key(f.Name), key) && f.Name != "config" && f.Name != "version" {
			found = f
		}
	})
	return found
}

func setNode(f *flag.Flag, node *yaml.Node) error {
	var scalar string
	if node.Decode(&scalar) == nil {
		return set(f, strings.TrimSpace(scalar))
	}
	if collection, ok := f.Value.(yaml.Unmarshaler); ok {
		return rewordError(collection.UnmarshalYAML(node))
	}
	return errors.New("give one value, not a list or a map")
}

// DecodeYAML reads one document strictly. Its errors take one line, and name the line at fault.
func DecodeYAML[T any](text []byte, into *T) error { return DecodeLongYAML(text, into, "") }

// DecodeLongYAML is [DecodeYAML] for a document in which the value of longKey is a [LongMap]. An empty longKey means none.
func DecodeLongYAML[T any](text []byte, into *T, longKey string) error {
	if err := cmp.Or(CheckUTF8(text), checkItems(text, longKey != "")); err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return rewordError(err)
	}
	if err := checkKeys(&document, longKey, false); err != nil {
		return err
	}
	r := normalizer{seen: map[visit]bool{}}
	if r.walk(&document, reflect.TypeFor[T]()); r.err != nil {
		return r.err
	} else if !r.changed {
		return rewordError(decodeStrictly(text, into))
	}
	// Decode twice: the rewritten nodes give the values and keep their lines, but only a decoder of text rejects unknown keys.
	if err := document.Decode(into); err != nil {
		return rewordError(err)
	}
	err := decodeStrictly(text, new(T))
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		typeErr.Errors = slices.DeleteFunc(typeErr.Errors, func(e string) bool { return strings.HasSuffix(e, " into time.Duration") })
		if len(typeErr.Errors) == 0 {
			return nil
		}
	}
	return rewordError(err)
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	if _, wrongType := errors.AsType[*yaml.TypeError](err); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil && !wrongType {
		return err
	}
	for {
		var next yaml.Node
		switch nextErr := decoder.Decode(&next); {
		case errors.Is(nextErr, io.EOF):
			return err
		case nextErr != nil:
			return nextErr
		case next.Content[0].ShortTag() != "!!null":
			return fmt.Errorf("line %d: a second document starts here: remove the ---", next.Line)
		}
	}
}

// rewordError rewords the decoder's errors, which name Go types, for the person who wrote the file.
func rewordError(err error) error {
	if err == nil {
		return nil
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = typeErr.Errors[0]
	}
	for _, rewording := range [][2]string{
		{`(?s)field (.*) not found in type .*`, `unknown key "$1": keys are in camelCase`},
		{`(?s)cannot unmarshal !!\w+ (.*) into time.Duration`, `$1 is not a duration: give a unit, as in 10s`},
		{`(?s)cannot unmarshal !!\w+ (.*)into (float|u?int)\d*$`, `${1}is not a number: write one with no quotes or unit`},
		{`(?s)cannot unmarshal !!\w+ (.*)into bool$`, `${1}is not true or false`},
		{`(?s)cannot unmarshal !!\w+ (.*)into \[\].*`, `${1}is not a list: write [a, b]`},
		{`(?s)cannot unmarshal !!\w+ (.*)into (struct .*|map.*|\w+\.\w+)$`, `${1}is not a map: write key: value`},
		{`cannot start any token`, "cannot start any token: indent with spaces, not tabs, quote a value that starts with @ or %, and leave out a code block's ```"},
		{`mapping values are not allowed in this context`, `$0: here or on the line before, check the indentation and that a plain space follows each key's ":", and quote a value that holds ": "`},
	} {
		message = regexp.MustCompile(rewording[0]).ReplaceAllString(message, rewording[1])
	}
	return errors.New(strings.Join(strings.FieldsFunc(message, unicode.IsControl), " "))
}
