// Package config loads a program's settings. Each is declared once, as a flag.
// Flags override OUTVANE_* variables, which override the YAML file.
package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

// ErrDone means that the program has printed its help or version, and has nothing more to do.
var ErrDone = errors.New("nothing more to do")

// Set is the settings of one program.
type Set struct {
	*flag.FlagSet
	summary string
	file    string
	version bool
	// origins says where each setting's value came from. The first source to give a value wins.
	origins map[string]topics.Origin
	actions map[string]bool
	ignored []string
}

// NewSet returns a set with --config and --version. The summary opens its help.
func NewSet(program, summary string) *Set {
	s := &Set{FlagSet: flag.NewFlagSet(program, flag.ContinueOnError), summary: summary, origins: map[string]topics.Origin{}, actions: map[string]bool{}}
	s.SetOutput(io.Discard)
	s.StringVar(&s.file, "config", "", "a YAML `file` whose keys are these flags in camelCase")
	s.BoolVar(&s.version, "version", false, "print the version and exit")
	return s
}

// Origin returns where the named setting has come from.
func (s *Set) Origin(name string) topics.Origin { return cmp.Or(s.origins[name], topics.FromDefault) }

// Given reports whether the named setting was set, and not left at its default.
func (s *Set) Given(name string) bool { return s.Origin(name) != topics.FromDefault }

// Copy takes a setting's value and origin from another set, unless s has an origin for it already. It is not for lists or maps.
func (s *Set) Copy(name string, from *Set) error {
	if s.origins[name] != "" {
		return nil
	}
	if s.origins[name] = from.Origin(name); !from.Given(name) {
		return nil
	}
	return s.Lookup(name).Value.Set(from.Lookup(name).Value.String())
}

// Load fills s from args, the environment and the file. The file's keys that
// are not flags go to sections, a struct with yaml tags.
func Load[S any](s *Set, sections *S, args []string, stdout io.Writer) error {
	if err := s.LoadArgs(args, stdout); err != nil {
		return err
	}
	text, err := s.ReadFile()
	if err != nil {
		return err
	}
	return LoadFile(s, sections, text)
}

// LoadArgs is the first step of [Load]: args and the environment.
func (s *Set) LoadArgs(args []string, stdout io.Writer) error {
	switch err := s.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		s.printHelp(stdout)
		return ErrDone
	case err != nil:
		// The flag package spells flags with one dash, and the manual with two.
		respell := strings.NewReplacer("flag -", "--", `" for -`, `" for --`, ": -", ": --", ": parse error", ": use true or false")
		return fmt.Errorf("%s (see --help)", respell.Replace(err.Error()))
	case s.Arg(0) == "true" || s.Arg(0) == "false":
		return fmt.Errorf("unexpected argument %q: join it to its flag with '=', as in %s=%[1]s", s.Arg(0), args[max(0, len(args)-s.NArg()-1)])
	case s.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: every setting is a flag, as in --broker URL (see --help)", s.Arg(0))
	case s.version:
		fmt.Fprintln(stdout, s.Name(), version.String())
		return ErrDone
	}
	s.Visit(func(f *flag.Flag) { s.origins[f.Name] = topics.FromFlag })
	return s.loadEnvironment()
}

// ReadFile returns the text of the file that --config names, if it names one.
func (s *Set) ReadFile() ([]byte, error) {
	if s.file == "" {
		return nil, nil
	}
	text, err := ReadText(s.file)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	return text, nil
}

// LoadFile is the last step of [Load], with the text of [Set.ReadFile].
func LoadFile[S any](s *Set, sections *S, text []byte) error {
	if s.file == "" {
		return nil
	}
	if err := loadYAML(s, sections, text); err != nil {
		return fmt.Errorf("%s: %w", s.file, err)
	}
	return nil
}

func (s *Set) loadEnvironment() (err error) {
	s.VisitAll(func(f *flag.Flag) {
		name := "OUTVANE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(name))
		// Images and install scripts use OUTVANE_VERSION for other ends.
		if err != nil || value == "" || s.Given(f.Name) || f.Name == "version" {
			return
		}
		if s.actions[f.Name] {
			s.ignore(name, value)
			return
		}
		s.origins[f.Name] = topics.FromVariable
		if setErr := set(f, value); setErr != nil {
			err = fmt.Errorf("%s: %w", name, setErr)
		}
	})
	return err
}

func set(f *flag.Flag, value string) error {
	err := f.Value.Set(value)
	if _, isBool := f.Value.(interface{ IsBoolFlag() bool }); err != nil && isBool {
		return fmt.Errorf("%q: use true or false", value)
	}
	return err
}

// Key returns a flag's name in the YAML file.
func Key(flagName string) string {
	words := strings.Split(flagName, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

func (s *Set) printHelp(w io.Writer) {
	fmt.Fprintf(w, "%s\n\nUsage: %s [flags]\n\n", s.summary, s.Name())
	s.VisitAll(func(f *flag.Flag) {
		argument, usage := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %s\n      %s\n", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(argument)), usage)
	})
	fmt.Fprintln(w, "\nEach flag is also a variable, but for those that do something and exit: --log-level is OUTVANE_LOG_LEVEL.")
}
